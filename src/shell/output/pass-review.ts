// Compares a pass with the check's output. A script can exit with 0 after its tests fail, and a runner can find no tests.

import type { StatusAnalysis, StatusEnd } from '../exit-status.ts'
import type { ParsedCheck, ParsedCommand } from '../scope.ts'
import { isAggregateTask } from '../task-names.ts'
import type { CommandOutcome, ShellOutputProvider } from '../types.ts'
import { createEchoMatchers, MAX_ECHOES } from './echoes.ts'
import { findLastOffset } from './evidence.ts'
import { joinStreams } from './lines.ts'
import { FAILED_SUMMARY, getToolRunners, NO_TESTS, RUNNERS } from './runners/index.ts'
import { mayIgnoreFailure } from './scripts.ts'
import { type OutputSlice, sliceOutput } from './slices.ts'
import type { CheckOutputContext } from './summary.ts'
import { findFailedTests } from './test-names.ts'
import { createCheckContexts } from './verdicts.ts'

export interface PassReview {
  outcome: CommandOutcome
  failedTests?: string[]
  /** The output shows that no test ran. */
  hasNoTests?: boolean
  /** The output has a test runner's passing summary. */
  hasPassingSummary?: boolean
}

/** Matches raw output that may contain `FAILED_SUMMARY`. */
const FAILED_SUMMARY_WORDS =
  /[1-9]0{0,6} (?:tests? )?(?:fail|error|interrupted|timed out|un(?:caught|handled))|(?:fail|cancelled|(?:Fail|Failed|failed|Failures|Errors|Timeout|Pass):) {1,20}[1-9]|FAIL|Run (?:Failed|Aborted)|test (?:run )?failed/
/** Matches raw output that may contain `NO_TESTS`. */
const NO_TESTS_WORDS =
  /[Nn]o (?:suitable )?test|(?<!\d)0 (?:tests|passing|passed|examples|runs|total)|(?:tests|run:|total:|Passed:) 0|Tests are skipped|match any test|:test (?:NO-SOURCE|SKIPPED)|1\.\.0/

/** A line of any reporter that shows at least one test to have run. */
const EXECUTED_TEST =
  /\b[1-9]\d{0,6} (?:pass(?:ed|ing)?|(?:doc)?tests?|examples?|runs?|specs?)\b|(?:[ℹ#] (?:pass|tests)|Tests run:|Passed:|Ok:|succeeded:?|tests passed.{0,20} out of) [1-9]|^(?:--- PASS|PASS \S|ok[ \t]{1,4}(?!.*\[no tests to run\])[^\s|])|^> Task \S+[Tt]est(?: UP-TO-DATE| FROM-CACHE)?$/m

/** Excludes build tools and task runners, which print the same summary whether or not tests ran. */
const PASSING_SUMMARIES = RUNNERS.flatMap(({ kind, impliedKind, passed = [] }) =>
  (impliedKind ?? kind) === 'test' && kind !== 'any' ? passed : [],
).concat(
  // The summaries of Surefire, ExUnit and Bats prove no pass by themselves, so they are not in the tables.
  /^(?:(?:\[\w+\] )?Tests run: \d+, Failures: 0, Errors: 0, Skipped: \d+$|(?:\d+ \w+, ){0,2}\d+ tests?, 0 failures\b)/gm,
)

/** Failures that do not end a run: the runner continues with the next package, which has its own summary. */
const PACKAGE_FAILURES = RUNNERS.flatMap(({ hasMultipleSummaries, isFailureFinal, failed }) =>
  hasMultipleSummaries || isFailureFinal ? failed : [],
)

/** A tool may trim the blank first and last lines of an output, which then seems shorter than the limit of `tail`. */
const MAX_TRIMMED_LINES = 2

const mayRunTests = (check: ParsedCheck) => check.kind === 'test' || isAggregateTask(check)

/** A runner that is invoked directly reports its own result in the exit status. */
const mayMaskFailure = (check: ParsedCheck) => check.scope.isScript || getToolRunners(check).length === 0

/** Returns the outcome of a script that exited with 0, according to the last failure summary in its output. */
function reviewFailureSummary(
  context: CheckOutputContext,
  { output, otherChecks, hasFailureMimic }: OutputSlice,
  outcomes: readonly (CommandOutcome | undefined)[],
): CommandOutcome {
  const { check, command, view } = context
  const text = joinStreams(output)
  const offset = mayMaskFailure(check) ? findLastOffset(text, [FAILED_SUMMARY]) : -1
  if (offset < 0) return 'passed'
  const otherSources = otherChecks.filter((other) => mayRunTests(other.check))
  const isLikelierSource = (other: CheckOutputContext) =>
    outcomes[other.index] !== 'passed' ||
    (check.kind !== 'test' && other.check.kind === 'test' && mayMaskFailure(other.check))
  if (otherSources.some(isLikelierSource)) return 'passed'
  const isShared = otherSources.some((other) => mayMaskFailure(other.check))
  // The order of stdout and stderr is unknown, so a summary in the other stream may be later.
  const laterText = text.slice(offset) + (offset > output.stdout.text.length ? `\n${output.stdout.text}` : '')
  if (findLastOffset(laterText, PASSING_SUMMARIES) < 0)
    return isShared || hasFailureMimic || view.filtered || view.isEndTruncated ? 'unknown' : 'failed'
  // A passing summary follows either a run that a test started, or an earlier suite whose failure was ignored.
  const mayHaveSeveralSuites =
    isShared ||
    findLastOffset(text, PACKAGE_FAILURES) >= 0 ||
    check.mayOmitTests ||
    isAggregateTask(check) ||
    mayIgnoreFailure(command, output.stdout.text)
  return mayHaveSeveralSuites && !hasFailureMimic ? 'unknown' : 'passed'
}

function showsNoTests(context: CheckOutputContext, { output, hasFailureMimic }: OutputSlice): boolean {
  const { check, view, runners } = context
  const text = joinStreams(output)
  if (check.kind !== 'test' || hasFailureMimic || text.search(NO_TESTS) < 0 || EXECUTED_TEST.test(text)) return false
  const hasSingleSummary = !mayMaskFailure(check) && !runners[0]?.hasMultipleSummaries
  return hasSingleSummary || (!view.filtered && output.lineCount + MAX_TRIMMED_LINES < view.lineLimit)
}

/** Returns a review of each passed check whose output adds to its exit status, keyed by command index. */
export function reviewPasses(
  readOutput: ShellOutputProvider,
  commands: readonly ParsedCommand[],
  outcomes: readonly (CommandOutcome | undefined)[],
  analysis: StatusAnalysis,
  end: StatusEnd,
): Map<number, PassReview> {
  const reviews = new Map<number, PassReview>()
  const passedChecks = commands.flatMap(({ check }, index) =>
    check?.conclusive && outcomes[index] === 'passed' && mayRunTests(check) ? check : [],
  )
  if (passedChecks.length === 0) return reviews
  const shellOutput = readOutput()
  const hasMatch = (pattern: RegExp) => pattern.test(shellOutput.stdout) || pattern.test(shellOutput.stderr)
  const needsReview =
    passedChecks.some(({ mayOmitTests }) => mayOmitTests) ||
    (passedChecks.some(mayMaskFailure) && hasMatch(FAILED_SUMMARY_WORDS)) ||
    // Go and Cargo report most projects' empty packages next to the others.
    (hasMatch(NO_TESTS_WORDS) && !hasMatch(EXECUTED_TEST))
  if (!needsReview) return reviews
  const echoes = createEchoMatchers(commands)
  const contexts = createCheckContexts(commands, analysis, end)
  const { slices } = sliceOutput(shellOutput, commands, contexts, echoes.length > MAX_ECHOES ? [] : echoes)
  for (const [context, slice] of slices) {
    if (!passedChecks.includes(context.check)) continue
    const text = joinStreams(slice.output)
    const outcome = reviewFailureSummary(context, slice, outcomes)
    if (outcome !== 'passed') reviews.set(context.index, { outcome, failedTests: findFailedTests(text) })
    else if (showsNoTests(context, slice)) reviews.set(context.index, { outcome: 'unknown', hasNoTests: true })
    else if (context.check.mayOmitTests) {
      const isShared = slice.hasFailureMimic || slice.otherChecks.some(({ check }) => check.kind === 'test')
      const ownText = isShared ? slice.exclusiveText : text
      const hasPassingSummary = findLastOffset(ownText, PASSING_SUMMARIES) >= 0 && EXECUTED_TEST.test(ownText)
      reviews.set(context.index, { outcome, hasPassingSummary })
    }
  }
  return reviews
}
