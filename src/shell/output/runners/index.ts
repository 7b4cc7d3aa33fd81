// Finds the runners whose patterns may match a check's output.

import type { ParsedCheck } from '../../scope.ts'
import { compiledLanguageRunners } from './compiled.ts'
import { javascriptRunners } from './javascript.ts'
import { pythonRunners } from './python.ts'
import type { RunnerSpec } from './runner.ts'
import { scriptingRunners } from './scripting.ts'

const anchorToLineStart = (pattern: RegExp) => new RegExp(`^(?:${pattern.source})`, 'gm')

/** What `grep -n`, `uniq -c`, `Select-String -Context` or a workspace's task runner adds before a line. */
const LINE_PREFIX = /(?:\d{1,7}(?:[:-] ?| )|> |[\w@/.-]{1,48}[: ](?:test|lint|build|type|check)[\w:-]{0,24}: )?/

const joinLinePatterns = (patterns: RegExp[]) =>
  anchorToLineStart(new RegExp(`${LINE_PREFIX.source}(?:${patterns.map(({ source }) => source).join('|')})`))

const TABLE_ENTRIES = [...javascriptRunners, ...pythonRunners, ...compiledLanguageRunners, ...scriptingRunners]

export const RUNNERS: readonly RunnerSpec[] = TABLE_ENTRIES.map(({ failed = [], failedSummary = [], ...runner }) => ({
  ...runner,
  failed: [joinLinePatterns([...failedSummary, ...failed])],
  passed: runner.passed?.map(anchorToLineStart),
}))

/** Matches the failure summary of any test runner. */
export const FAILED_SUMMARY = joinLinePatterns(TABLE_ENTRIES.flatMap(({ failedSummary = [] }) => failedSummary))
/** Matches any runner's report that it has no tests. */
export const NO_TESTS = joinLinePatterns(TABLE_ENTRIES.flatMap(({ noTests = [] }) => noTests))

/** Returns the runners for a check's tool. Empty for a script, a task, or a launcher such as `ng test`. */
export const getToolRunners = ({ tool }: ParsedCheck) => RUNNERS.filter(({ tools }) => tools?.includes(tool))

/** Returns the runner for `ParsedCommand.autoFixes`. The last match is the most specific: `ruff format` follows `ruff`. */
export const findFormatterRunner = (identity: string) =>
  RUNNERS.findLast(({ tools }) => tools?.some((tool) => `${identity} `.startsWith(`${tool} `)))

/** Runners that report the failure of any task that they run. */
export const TASK_RUNNERS = RUNNERS.filter(({ kind, tools }) => kind === 'any' && !tools)

/** Returns the runners for a check's kind. Lint and build scripts often run a type check too. */
export const getRunnersByKind = (check: ParsedCheck) =>
  RUNNERS.filter(({ kind }) => kind === 'any' || kind === check.kind || (kind === 'typecheck' && check.kind !== 'test'))
