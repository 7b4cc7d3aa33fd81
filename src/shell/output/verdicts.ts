// Infers check outcomes from a command's output when the exit status masks them. Ambiguous output yields no verdict.

import type { StatusAnalysis, StatusEnd } from '../exit-status.ts'
import { MAX_CONSTRAINTS } from '../limits.ts'
import type { ParsedCommand } from '../scope.ts'
import { isAggregateTask } from '../task-names.ts'
import type { CheckKind, CommandOutcome, ShellOutputProvider } from '../types.ts'
import { createEchoMatchers, getEchoConstraints, MAX_ECHOES } from './echoes.ts'
import { hasFailureCount, mayShowFailure } from './failure-text.ts'
import { joinStreams, type NormalizedOutput } from './lines.ts'
import { findFormatterRunner, getRunnersByKind, getToolRunners, RUNNERS, TASK_RUNNERS } from './runners/index.ts'
import type { RunnerSpec } from './runners/runner.ts'
import { invokesTool, parseScriptBanners } from './scripts.ts'
import { type OutputSlice, sliceOutput } from './slices.ts'
import { type CheckOutputContext, findPassingSummary, type RunnerSummary } from './summary.ts'
import { findFailedTests } from './test-names.ts'
import { findFileReader, getDownstreamCommands, getOutputVisibility } from './view.ts'

/** Each check requires another scan of the output, so above this limit only echoed statuses are parsed. */
const MAX_SCANNED_CHECKS = 6

/** Matches a task such as `npm test` or `make lint` without arguments. `test:unit` may run only a subset. */
const isMainTask = ({ check, isScript }: CheckOutputContext) =>
  isScript && /^\S+ (?:test|lint|check|type-?check|build)$/.test(check.identity)

const PASS_COUNT = /\d passed|pass \d/

/** What a check's output shows, other than its outcome. */
interface OutputHint {
  /** See `CheckRun.showsNoFailure`. */
  showsNoFailure?: boolean
  /** The output shows a failure of this check or of another one, but not of which. */
  showsSharedFailure?: boolean
  failedTests?: string[]
  /** The tools that a project's main task ran, according to its output. */
  tools: { name: string; kind: CheckKind }[]
}

export interface OutputEvidence {
  /** One exit status analysis for each constraint derived from the output. */
  analyses: StatusAnalysis[]
  /** Keyed by the check's command index. */
  outputHints: Map<number, OutputHint>
}

export function collectOutputEvidence(
  readOutput: ShellOutputProvider,
  commands: readonly ParsedCommand[],
  analysis: StatusAnalysis,
  end: StatusEnd,
): OutputEvidence {
  const echoes = createEchoMatchers(commands)
  const outputHints: OutputEvidence['outputHints'] = new Map()
  const checks = createCheckContexts(commands, analysis, end)
  const mayHaveFailed = ({ index }: { index: number }) => (analysis.getOutcome(index, end) ?? 'passed') !== 'passed'
  const unresolvedChecks = checks.filter(
    (context) => context.check.conclusive && (mayHaveFailed(context) || isMainTask(context)),
  )
  if (echoes.length > MAX_ECHOES || echoes.length + unresolvedChecks.length === 0) return { analyses: [], outputHints }
  const { stdoutLines, slices } = sliceOutput(readOutput(), commands, checks, echoes)
  const exited = end === 'succeeded' || end === 'failed'
  const echoAnalyses = exited
    ? getEchoConstraints(echoes, stdoutLines).slice(0, MAX_CONSTRAINTS).map(analysis.withConstraint)
    : []
  const analyses = [...echoAnalyses]
  const summaries = new Map<number, RunnerSummary | undefined>()
  for (const [context, { output, otherChecks, hasFailureMimic }] of slices) {
    if (hasFailureMimic || !unresolvedChecks.includes(context)) continue
    summaries.set(
      context.index,
      findPassingSummary(excludeSharedRunners(context.runners, otherChecks), context, output),
    )
  }
  for (const [context, slice] of slices) {
    if (!unresolvedChecks.includes(context)) continue
    const { index, check, runners, view } = context
    const { output, exclusiveText, otherChecks, overlaps, hasMimic, hasFailureMimic } = slice
    const summary = summaries.get(index)
    const hint: OutputHint = { tools: isMainTask(context) && !hasMimic ? detectInvokedTools(summary, output) : [] }
    outputHints.set(index, hint)
    if (!mayHaveFailed(context)) continue

    const text = joinStreams(output)
    const nonCheckSources = findNonCheckSources(commands, context).filter(
      (source) => overlaps(source.index) && mayHaveFailed(source),
    )
    const otherCandidates = otherChecks.filter(
      (other) =>
        mayHaveFailed(other) &&
        (slices.get(other)?.hasMimic || summaries.get(other.index)?.passConfidence !== 'proven'),
    )
    const otherSources = [...otherCandidates.map(toOutputSource), ...nonCheckSources]
    const outputOutcome = hasFailureMimic
      ? 'unknown'
      : inferOutcome(context, summary, otherChecks, otherSources, output)
    const hasExclusiveFailure =
      !summary && hasFailureMatch(runners, exclusiveText) && !findPassingSummary(runners, context, output)
    // An exit status, from the call or an `echo`, takes precedence over the output.
    const hasStatus = [analysis, ...echoAnalyses].some((item) => item.getOutcome(index, end) !== 'unknown')
    const addConstraint = (isZero: boolean) =>
      !hasStatus && analyses.length < MAX_CONSTRAINTS && analyses.push(analysis.withConstraint({ index, isZero }))
    if (check.kind === 'test')
      hint.failedTests = findFailedTests(
        hasFailureMimic || otherCandidates.some((other) => other.check.kind === 'test') ? exclusiveText : text,
      )
    if (outputOutcome === 'failed' || hasExclusiveFailure || hasUnopposedFailure(context, slice, otherSources))
      addConstraint(false)
    else if (exited && !hasMimic && outputOutcome === 'passed' && summary?.passConfidence === 'proven')
      addConstraint(true)
    else if (exited) {
      const hasRunnerFailure = hasFailureMatch(runners, text)
      hint.showsSharedFailure =
        hasRunnerFailure &&
        !hasFailureMimic &&
        !summary &&
        hasFailureMatch(excludeSharedRunners(runners, nonCheckSources), text)
      // If the call would have failed with the check, a failed call is evidence against the check.
      const isStatusMasked =
        analysis.getOutcome(index, 'succeeded') === 'unknown' && analysis.isKnownToHaveRun(index, end)
      const hasFailureText = hasRunnerFailure || mayShowFailure(text)
      hint.showsNoFailure = !view.isDiscarded && isStatusMasked && (isPassingSummary(summary) || !hasFailureText)
    }
  }
  return { analyses, outputHints }
}

const isPassingSummary = (summary: RunnerSummary | undefined) =>
  summary !== undefined && summary.passConfidence !== 'none'

/** Identifies test runners by their summary, and other tools, which may pass silently, by the script banner. */
function detectInvokedTools(summary: RunnerSummary | undefined, output: NormalizedOutput) {
  const scriptCommands = parseScriptBanners(output.stdout.text).flat()
  return RUNNERS.flatMap((runner) => {
    const { kind, tools = [] } = runner
    if (!kind || kind === 'any') return []
    const isInBanner = (tool: string) =>
      kind !== 'test' && scriptCommands.some((scriptCommand) => invokesTool(scriptCommand, tool))
    return tools.filter((tool) => runner === summary?.runner || isInBanner(tool)).map((name) => ({ name, kind }))
  })
}

/** Returns the checks that may have run, or an empty array if there are more than `MAX_SCANNED_CHECKS`. */
export function createCheckContexts(
  commands: readonly ParsedCommand[],
  analysis: StatusAnalysis,
  end: StatusEnd,
): CheckOutputContext[] {
  const checks: CheckOutputContext[] = []
  for (const [index, command] of commands.entries()) {
    const { check } = command
    if (!check || !analysis.getOutcome(index, end)) continue
    if (checks.length === MAX_SCANNED_CHECKS) return []
    const downstreamCommands = getDownstreamCommands(command, commands)
    const view = getOutputVisibility(command, downstreamCommands)
    // Unless the check is known to have run, its output file may be from an earlier run, so it proves no pass.
    if (!analysis.isKnownToHaveRun(index, end) && downstreamCommands.some(({ pipelineHead }) => !pipelineHead))
      view.filtered = true
    const toolRunners = getToolRunners(check)
    const isScript = toolRunners.length === 0
    const runners = isScript ? getRunnersByKind(check) : [...toolRunners, ...TASK_RUNNERS]
    checks.push({
      command,
      check,
      index,
      view,
      downstreamCommands,
      isScript,
      runners,
    })
  }
  return checks
}

/** A command index, with the runners whose patterns its output may match. */
type OutputSource = Pick<CheckOutputContext, 'index' | 'runners'>

/** An aggregate task can print the failure of a check of any kind. */
const toOutputSource = (context: CheckOutputContext): OutputSource =>
  isAggregateTask(context.check) ? { index: context.index, runners: RUNNERS.filter(({ kind }) => kind) } : context

/**
 * Returns the non-check commands whose failure output resembles a check's: tasks, scripts and formatters.
 */
function findNonCheckSources(commands: readonly ParsedCommand[], context: CheckOutputContext): OutputSource[] {
  return commands.flatMap((command, index) => {
    const { check, task, autoFixes, program, opaque, possibleCheck, stdoutTarget } = command
    const isTask = task !== undefined
    const sharesRunner = isTask || program === context.command.program || (opaque && possibleCheck)
    if (check || !(sharesRunner || autoFixes)) return []
    if (stdoutTarget && 'file' in stdoutTarget && !findFileReader(command, commands)) return []
    const toolRunner = autoFixes && findFormatterRunner(autoFixes)
    const isFormatter = (runner: RunnerSpec) => (isTask ? runner.kind === 'lint' : runner === toolRunner)
    const mayMatch = (runner: RunnerSpec) => (runner.kind === 'any' ? sharesRunner : autoFixes && isFormatter(runner))
    return { index, runners: RUNNERS.filter(mayMatch) }
  })
}

/** Removes the runners that could also match the output of `otherSources`. */
const excludeSharedRunners = (runners: RunnerSpec[], otherSources: OutputSource[]) =>
  runners.filter((runner) => !otherSources.some((source) => source.runners.includes(runner)))

const hasFailureMatch = (runners: RunnerSpec[], text: string) =>
  runners.some(({ failed }) => failed.some((pattern) => text.search(pattern) >= 0))

/** Returns whether the end of the check's output is visible, has no passing summary, and shows a failure. */
function hasUnopposedFailure(
  { check, runners, view, isScript }: CheckOutputContext,
  { output, hasMimic }: OutputSlice,
  otherSources: OutputSource[],
): boolean {
  if (view.isDiscarded || (view.isEndTruncated && output.lineCount >= view.lineLimit)) return false
  const text = joinStreams(output)
  // A runner that prints a summary when it passes has failed if that summary is absent, whatever else was printed.
  const summarizingRunners = () =>
    excludeSharedRunners(runners, otherSources).filter(({ passed, tools }) => passed && tools)
  // A passing test can log a count too, and a filter may have removed the summary.
  const mayBeLoggedText = view.filtered && check.kind === 'test' && !PASS_COUNT.test(text)
  const showsFailure = hasMimic
    ? !view.filtered && !isScript && hasFailureMatch(summarizingRunners(), text)
    : otherSources.length === 0 && hasFailureCount(text) && !mayBeLoggedText
  return showsFailure && !runners.some(({ passed = [] }) => passed.some((pattern) => text.search(pattern) >= 0))
}

function removeFailureLines(sources: OutputSource[], text: string): string {
  const runners = [...new Set(sources.flatMap((source) => source.runners))]
  return runners.flatMap(({ failed }) => failed).reduce((remainder, pattern) => remainder.replace(pattern, '…'), text)
}

const filterFinalFailureRunners = (runners: RunnerSpec[]) => runners.filter(({ isFailureFinal }) => isFailureFinal)

/** Infers a check's outcome from `output`. `passed` is only as certain as `summary.passConfidence`. */
function inferOutcome(
  context: CheckOutputContext,
  summary: RunnerSummary | undefined,
  others: CheckOutputContext[],
  mayHaveFailed: OutputSource[],
  output: NormalizedOutput,
): CommandOutcome {
  const { view, isScript, runners } = context
  const looksPassed = isPassingSummary(summary)
  // A script that is the only check can fail in a command of any kind, such as compiling its tests.
  const matchesAnyKind =
    isScript && others.length === 0 && (isAggregateTask(context.check) || !(view.filtered || view.isEndTruncated))
  const candidateRunners = excludeSharedRunners(
    matchesAnyKind ? RUNNERS.filter(({ kind }) => kind) : runners,
    mayHaveFailed,
  )
  // Two tools can print the same line, so the lines that another source may have printed are no evidence.
  const fullText = joinStreams(output)
  const hasMatch = hasFailureMatch(candidateRunners, fullText)
  const text = hasMatch ? removeFailureLines(mayHaveFailed, fullText) : ''
  if (!hasMatch || !hasFailureMatch(candidateRunners, text)) {
    // A line classified as an echo may have been printed by the runner.
    return looksPassed && !hasFailureMatch(runners, [...output.echoedLines].join('\n')) ? 'passed' : 'unknown'
  }
  if (!summary || (summary.runner.hasMultipleSummaries && !looksPassed)) return 'failed'
  // Passing tests may print failure messages deliberately, so output before the summary is inconclusive.
  return hasFailureMatch(filterFinalFailureRunners(candidateRunners), text) ||
    hasFailureMatch(candidateRunners, summary.trailingText)
    ? 'failed'
    : 'unknown'
}
