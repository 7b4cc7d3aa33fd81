// Reads the profiles in a dsh home directory, and this plugin's entry in each.
import { existsSync, readdirSync } from 'node:fs'
import { basename, join } from 'node:path'
import { asArray, asRecord, getErrorMessage, type UnknownRecord } from '../util/type-guards.ts'
import { composeEntry, PLUGIN_NAME } from './entry.ts'
import { JS_EXPRESSION, readPatches, readYaml } from './patch-file.ts'
import { getPatchPaths } from './patch-paths.ts'

export interface DshProfile {
  name: string
  directory: string
  /** Whether the profile contains the plugin's entry or package. */
  installed: boolean
  /** Whether the entry is disabled, or the package's bundle is not selected. */
  disabled: boolean
  /** The entry's raw config, not yet validated, with its `!!js` values removed. */
  config?: unknown
  /** The source location of `config`, as `FILE:LINE`. */
  location?: string
  /** A message for each setting that does not reach the plugin as intended. */
  errors: string[]
  /** The dotted keys whose values are `!!js` expressions, which only dsh evaluates. */
  expressions: string[]
  /** The fields of every patch, including those for other entries, in their order of application. */
  patches: UnknownRecord[]
  /** The error message if the profile could not be read. The other fields then have placeholder values. */
  problem?: string
}

/** Returns all profiles, sorted by name. */
export function listProfiles(home: string): DshProfile[] {
  const root = join(home, 'profiles')
  if (!existsSync(root)) return []
  return readdirSync(root)
    .filter((name) => existsSync(join(root, name, 'package.json')))
    .sort()
    .map((name) => readProfile(home, join(root, name)))
}

export function readProfile(home: string, directory: string): DshProfile {
  const name = basename(directory)
  try {
    const manifest = asRecord(readYaml(join(directory, 'package.json')).document.toJS())
    const bundles = asArray(asRecord(asRecord(manifest.dsh).profile).bundles)
    const patches = getPatchPaths(home, directory).flatMap(readPatches)
    const composed = composeEntry(bundles, patches)
    // dsh's plugin manager keeps a disabled bundle as a dependency, and removes it from `bundles`.
    const isBundleDisabled = !composed.entry && PLUGIN_NAME in asRecord(manifest.dependencies)
    const { entry, errors } = isBundleDisabled ? composeEntry([...bundles, PLUGIN_NAME], patches) : composed
    const expressions: string[] = []
    return {
      name,
      directory,
      installed: entry !== undefined,
      disabled: isBundleDisabled || entry?.disabled === true,
      config: removeExpressions(entry?.config, [], expressions),
      location: entry?.origin?.location,
      errors,
      expressions,
      patches: patches.map(({ fields }) => fields),
    }
  } catch (error) {
    return {
      name,
      directory,
      installed: false,
      disabled: false,
      errors: [],
      expressions: [],
      patches: [],
      problem: getErrorMessage(error),
    }
  }
}

function removeExpressions(value: unknown, path: string[], expressionKeys: string[]): unknown {
  if (value === JS_EXPRESSION) {
    expressionKeys.push(path.join('.') || 'config')
    return undefined
  }
  if (typeof value !== 'object' || value === null) return value
  const entries = Object.entries(value)
    .map(([key, member]) => [key, removeExpressions(member, [...path, key], expressionKeys)] as const)
    .filter(([, member]) => member !== undefined)
  return Array.isArray(value) ? entries.map(([, member]) => member) : Object.fromEntries(entries)
}

/** Returns the first of a profile's `expressions` that may determine the endpoint of one of `signals`. */
export function findEndpointExpression(expressions: readonly string[], signals: readonly string[]): string | undefined {
  const keys = ['config', 'otlp', 'otlp.endpoint', ...signals.map((signal) => `otlp.${signal}Endpoint`)]
  return expressions.find((key) => keys.includes(key))
}
