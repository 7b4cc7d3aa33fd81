// Classifies a task or script by its name, such as `test:unit`, `compileKotlin` or `scripts/run-tests.sh`.

import { isTemporaryPath, normalizePath } from './paths.ts'
import type { ParsedCheck } from './scope.ts'
import type { ToolEffect } from './tools/tool.ts'
import type { CheckKind } from './types.ts'

const TYPECHECK =
  /\b(?:type ?check(?:s|ing)?|check types?|types check|typing|tsc|mypy|pyright|phpstan|psalm)\b|^types?$/
const FORMAT = /\b(?:format|fmt|prettier|spotless|scalafmt|style|cs)\b/
const KINDS: [ToolEffect, RegExp][] = [
  ['test', /\b(?:tests?|specs?|e2e|unit|unittests?|pytest|jest|vitest|rspec|phpunit|coverage|cov)\b/],
  [
    'lint',
    /\b(?:(?:es|ox|style|kt|py)?lint|knip|clippy|vet|rubocop|ruff|flake8|phpcs|checkstyle|detekt|spotbugs|pmd)\b/,
  ],
  ['build', /\b(?:build|rebuild|compile|assemble)\b/],
]
/** Words in the names of maintenance tasks, which do not run a check. */
const MAINTENANCE_WORD =
  /\b(?:clean|install|setup|prepare|init|deps|deploy|publish|start|serve|seed|migrate|reset|report|plan|list|help|open|generate|gen|create|up|down|upload)\b/

/** Tasks that run everything that must pass before a commit. */
const ALL_CHECKS =
  /^(?:ci|verify|verification|qa|pre ?(?:commit|push|flight)|presubmit|smoke)(?: (?:all|local|quick|fast|full|checks?|gate))?$/
const NON_CODE_WORD = /\b(?:health|status|updates?|outdated|env|db|ports?|versions?|tools|prereq\w*|out)\b/

export interface TaskClassification {
  effect: ToolEffect
  fixes: boolean
  conclusive: boolean
  /** The name does not say which kinds of check the task runs. */
  isAggregate: boolean
}

export function isCheckKind(effect: ToolEffect | undefined): effect is CheckKind {
  return effect === 'test' || effect === 'lint' || effect === 'typecheck' || effect === 'build'
}

function inferEffect(words: string): ToolEffect {
  if (words === 'clean') return 'setup'
  if (MAINTENANCE_WORD.test(words)) return 'other'
  if (TYPECHECK.test(words)) return 'typecheck'
  // The first matching word takes precedence: `build:test` is a build, and `test:build` is a test.
  const [earliest] = KINDS.map(([kind, pattern]) => ({ kind, position: words.search(pattern) }))
    .filter(({ position }) => position >= 0)
    .sort((a, b) => a.position - b.position)
  if (earliest) return earliest.kind
  if (FORMAT.test(words)) return /\bcheck\b/.test(words) ? 'lint' : 'write'
  if (ALL_CHECKS.test(words)) return 'test'
  if (/^(?:check|validate)s?\b|\b(?:checks?|validate)$/.test(words) && !NON_CODE_WORD.test(words)) return 'lint'
  return words === 'fix' ? 'write' : 'other'
}

const splitIntoWords = (name: string) =>
  name
    .replace(/(?<=[a-z])(?=[A-Z])|[\W_]+/g, ' ')
    .trim()
    .toLowerCase()

export function classifyTask(task: string): TaskClassification {
  // A Gradle path starts with a colon, and names projects before the task.
  const name = task.startsWith(':') ? task.slice(task.lastIndexOf(':')) : task
  // A file target is built rather than run, regardless of its name.
  const isFile = /\.[a-z]{1,3}$/.test(name)
  const words = isFile ? '' : splitIntoWords(name)
  return {
    effect: inferEffect(words),
    fixes: /\b(?:fix|format|update|write)\b/.test(words) && !/\bcheck\b/.test(words),
    conclusive: !/\bwatch\b/.test(words) && !task.startsWith('~'),
    isAggregate: words === 'check' || ALL_CHECKS.test(words),
  }
}

/** Returns whether `check` is a task such as `npm run check`, which often runs checks of several kinds. */
export const isAggregateTask = ({ identity, scope }: ParsedCheck) =>
  scope.isScript && /^\S+ (?:check|ci|verif(?:y|ication)|validate)\b/.test(identity)

/** Words that suggest a check in the name of an unknown program, but are too common to identify one. */
const SUGGESTIVE_WORDS: [CheckKind, RegExp][] = [
  ['test', /\b(?:verify|pester|smoke|selftest|gate)\b/],
  ['lint', /\b(?:checks?|validate)\b/],
]

/** Returns the kind of check that the first suggestive one of `names`, a program and its subcommands, refers to. */
export function suggestCheckKind(names: readonly string[]): CheckKind | undefined {
  for (const name of names) {
    const words = splitIntoWords(name)
    const effect = inferEffect(words)
    const kind = isCheckKind(effect) ? effect : SUGGESTIVE_WORDS.find(([, pattern]) => pattern.test(words))?.[0]
    if (kind) return kind
  }
  return undefined
}

/**
 * File names are less conventional than task names, so these patterns match the whole name: `build_index.py` is not a
 * build.
 */
const SCRIPT_KINDS: [CheckKind, RegExp][] = [
  ['typecheck', /^(?:run )?(?:type ?check|check types)$/],
  ['test', /^(?:run ?|all )*(?:unit ?)?tests?\b|^run .*\btests?$|^(?:e2e|smoke)\b/],
  ['test', /^(?:run )?(?:(?:unit|e2e|integration|smoke|regression|self|quick) ?)+(?:tests?)?$/],
  // Most validation scripts, such as `validate_order.py`, check data rather than code.
  ['lint', /^(?:run )?(?:lint\b|validate(?: (?:all|code|docs?|links|project|repo))*$|checks?(?: all)?$)/],
  ['build', /^(?:run )?(?:re)?(?:build|compile)(?: (?:all|app|release|debug|prod|dist))?$/],
]
const TEST_FILE = /[._](?:tests?|spec)(?:\.\w+)?$/
/** Words in the names of files that support or modify tests, but are not tests. */
const TEST_SUPPORT_WORD =
  /\b(?:server|mocks?|data|fixtures?|helpers?|utils?|harness|env|add|fix|update|patch|write|make|ab|t)\b/
export const TEMPORARY_DIRECTORY_NAME = /^[._]?(?:scratch(?:pad)?|te?mp)$/i

const getFileNameWords = (file: string) => splitIntoWords(file.replace(/\.[a-z]\w{0,3}$/i, ''))

/** Returns whether the name of the script at `path` does not say which kinds of check it runs, as with `ci.sh`. */
export const isAggregateScript = (path: string) =>
  ALL_CHECKS.test(getFileNameWords(normalizePath(path).split('/').at(-1) ?? ''))

/** Infers the check kind of a project script from its path. Returns undefined for a file in a temporary directory. */
export function inferScriptKind(word: string, directory: string): CheckKind | undefined {
  const path = normalizePath(word)
  if (isTemporaryPath(path) || (isTemporaryPath(directory) && directory.split('/').length <= 2)) return undefined
  const [file = '', parentName = ''] = path.split('/').reverse()
  if (TEMPORARY_DIRECTORY_NAME.test(parentName)) return undefined
  const words = getFileNameWords(file)
  if (/[.](?:test|spec)\.\w+$/.test(file)) return 'test'
  // `test-deploy-script.sh` tests a deployment, but `test-setup.sh` prepares tests.
  if (/^test (?:deploy|publish|install|migrate|upload)\b/.test(words)) return 'test'
  if (MAINTENANCE_WORD.test(words) || TEST_SUPPORT_WORD.test(words)) return undefined
  if (TEST_FILE.test(file) || ALL_CHECKS.test(words)) return 'test'
  if (/^(?:tests?|e2e)$/.test(parentName) && /^(?:run|all|run all|index)$/.test(words)) return 'test'
  return SCRIPT_KINDS.find(([, pattern]) => pattern.test(words))?.[0]
}
