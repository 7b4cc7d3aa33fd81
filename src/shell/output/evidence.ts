// Finds the lines of an output that show a check's result, without regard to the commands that ran.

import { classifyTask, isCheckKind } from '../task-names.ts'
import type { CheckKind } from '../types.ts'
import { findCustomFailure } from './failure-text.ts'
import type { SourcedOutput } from './line-sources.ts'
import { FAILURE_WORDS, PASS_WORDS } from './result-words.ts'
import { RUNNERS } from './runners/index.ts'
import type { RunnerSpec } from './runners/runner.ts'

export interface Evidence {
  /** A failure as a known runner, a task runner or a custom reporter prints it, or a test runner's passing summary. */
  type: 'runner' | 'task' | 'custom' | 'pass'
  /** The position in the output. */
  offset: number
  kind?: CheckKind
  /** The runners that print this line. */
  runners: RunnerSpec[]
  /** The name of the task that failed. */
  task?: string
}

/** A task runner's report of a failed task. The group that matched is the task's name. */
const FAILED_TASK =
  /^(?:g?make(?:\[\d+\])?: \*\*\* \[(?:[^\s:]+:\d+: )?([^\s\]]+)\] Error|error: (?:script "([^\s"]+)" exited|[Rr]ecipe `([^\s`]+)` failed)|npm (?:error|ERR!) Lifecycle script `([^\s`]+)` failed|task: Failed to run task "([^\s"]+)")/gm
const BUILD_TARGET = /^all$|\.(?:o|obj|a|so|dylib)$/
const MAX_FAILED_TASKS = 4
const MAX_RUNNER_LINES = 6

export const findLastOffset = (text: string, patterns: readonly RegExp[] = []) =>
  patterns.reduce(
    (last, pattern) =>
      text.search(pattern) < 0 ? last : Math.max(last, [...text.matchAll(pattern)].at(-1)?.index ?? -1),
    -1,
  )

/** A test runner also prints its compiler's errors, so a line that both print shows a failed build. */
function getImpliedKind(runners: readonly RunnerSpec[]): CheckKind | undefined {
  const kinds = runners.map(({ kind, impliedKind = 'build' }) => (kind && kind !== 'any' ? kind : impliedKind))
  return (['lint', 'typecheck', 'build', 'test'] as const).find((kind) => kinds.includes(kind))
}

/** Lists the last failure of each of `runners`, the failed tasks from the innermost, and a custom reporter's failure. */
export function listFailureEvidence(text: string, runners: readonly RunnerSpec[]): Evidence[] {
  const failureText = text
    .split('\n')
    .filter((line) => FAILURE_WORDS.test(line))
    .join('\n')
  if (!failureText) return []
  const matches = runners
    .filter(
      ({ kind, tools, failed }) =>
        (tools || kind !== 'any') && failed.some((pattern) => failureText.search(pattern) >= 0),
    )
    .map((runner) => ({ runner, offset: findLastOffset(text, runner.failed) }))
    .filter(({ offset }) => offset >= 0)
  const offsets = [...new Set(matches.map(({ offset }) => offset))].sort((a, b) => b - a).slice(0, MAX_RUNNER_LINES)
  const evidence = offsets.map((offset): Evidence => {
    const rest = text.slice(offset)
    const lineRunners = matches
      .map(({ runner }) => runner)
      .filter(({ failed }) => failed.some((pattern) => rest.search(pattern) === 0))
    return { type: 'runner', offset, kind: getImpliedKind(lineRunners), runners: lineRunners }
  })
  for (const match of text.matchAll(FAILED_TASK).take(MAX_FAILED_TASKS)) {
    const task = match.findLast(Boolean) ?? ''
    const effect = BUILD_TARGET.test(task) ? 'build' : classifyTask(task).effect
    evidence.push({
      type: 'task',
      offset: match.index,
      kind: isCheckKind(effect) ? effect : undefined,
      runners: [],
      task,
    })
  }
  const offset = findCustomFailure(text)
  if (offset !== undefined && offsets.length === 0) evidence.push({ type: 'custom', offset, runners: [] })
  return evidence
}

export const findPassEvidence = (text: string, runners: readonly RunnerSpec[]): Evidence[] =>
  (PASS_WORDS.test(text) ? runners : []).flatMap((runner) => {
    const offset = runner.kind === 'test' ? findLastOffset(text, runner.passed) : -1
    return offset < 0 ? [] : { type: 'pass', offset, kind: 'test', runners: [runner] }
  })

/** Lists the offsets of the passing summaries that may follow a failure. The order of stdout and stderr is unknown. */
export function findLaterSummaries({ text, stderrOffset }: SourcedOutput, evidence: Evidence): number[] {
  const { type, offset, kind = 'test', runners } = evidence
  if (type === 'task' || type === 'pass' || runners.some(({ isFailureFinal }) => isFailureFinal)) return []
  return RUNNERS.filter((runner) => runners.includes(runner) || (kind === 'test' && runner.kind === 'test'))
    .flatMap(({ passed = [] }) => passed.filter((pattern) => text.search(pattern) >= 0))
    .flatMap((pattern) => Array.from(text.matchAll(pattern), ({ index }) => index))
    .filter((index) => index >= offset || (index < stderrOffset && offset >= stderrOffset))
}
