// An error in the `otlp` key must never cause data or a credential to be sent to an unintended endpoint.

import { SIGNAL_NAMES } from '../export/otlp/options.ts'
import type { OtlpConfig } from '../export/otlp/schema.ts'
import { asNonEmptyString, asRecord, isRecord, type UnknownRecord } from '../util/type-guards.ts'
import { REMOVED_KEYS } from './schema.ts'
import type { ConfigError } from './validate.ts'

const ENDPOINT_KEYS = ['endpoint', 'tracesEndpoint', 'metricsEndpoint', 'logsEndpoint'] as const
const ENDPOINT_LIKE_KEY_PATTERN = /endpoint|ur[il]$|collector|address|^(otlp|otel)$/i
const ADDRESS_PATTERN = /:\/\/|:\d+\s*$/

/**
 * Copies endpoint keys from `entry` into `config`, where validation reports them as errors. An under-indented endpoint
 * is a sibling of `config`, which dsh does not pass to the plugin. The config's token would otherwise be sent to the
 * collector that is set in the environment.
 */
export function mergeMisplacedEndpoints(config: unknown, entry: UnknownRecord): unknown {
  const misplacedEntries = Object.entries(entry).filter(([key]) => ENDPOINT_LIKE_KEY_PATTERN.test(key))
  return misplacedEntries.length > 0 && isRecord(config)
    ? { ...Object.fromEntries(misplacedEntries), ...config }
    : config
}

/** Applies fail-safe values to `otlp`, which is the valid subset of `rawConfig`, the user's `otlp` value. */
export function applyOtlpSafeguards(otlp: OtlpConfig, rawConfig: unknown, errors: readonly ConfigError[]): OtlpConfig {
  const safeConfig = { ...otlp }
  const fields = asRecord(rawConfig)
  // An endpoint key with no value, as from an expression that reads an unset variable, still binds the config's
  // credentials.
  for (const key of ENDPOINT_KEYS) if (key in fields) safeConfig[key] ??= ''
  // An invalid value may have been intended to disable the signal.
  for (const key of SIGNAL_NAMES) if ((fields[key] ?? null) !== null) safeConfig[key] ??= false
  const isNested = SIGNAL_NAMES.some((key) => isRecord(fields[key]))
  if (isNested || errors.some(isEndpointError)) safeConfig.hasInvalidEndpoint = true
  return safeConfig
}

/** Returns true for a malformed, misspelled or misplaced endpoint, and for an invalid `otlp` value. */
function isEndpointError({ path, unknownKey }: ConfigError): boolean {
  const [section, key] = path
  // An empty `path` means that the entire config is invalid, and it may have contained an endpoint.
  if (section === undefined) return true
  if (!unknownKey) return section === 'otlp' && (key === undefined || /endpoint/i.test(key))
  const { suggestion = '', value } = unknownKey
  const names = [path.at(-1) ?? '', suggestion, ...Object.keys(asRecord(value))]
  const hasAddress = [value, ...Object.values(asRecord(value))].some((item) =>
    ADDRESS_PATTERN.test(asNonEmptyString(item) ?? ''),
  )
  // No pattern matches every synonym of "endpoint", so an unknown key with no suggestion is treated as an endpoint.
  if (section === 'otlp') return !suggestion || hasAddress || names.some((name) => ENDPOINT_LIKE_KEY_PATTERN.test(name))
  if (key === undefined && hasAddress) return !REMOVED_KEYS.has(section)
  return names.some((name) => /endpoint|^(otlp|otel)$/i.test(name))
}
