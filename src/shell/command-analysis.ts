// Combines the static analysis of a command with its exit status and output.

import type { ShellOutput } from '../dsh/shell-result.ts'
import { findProjectChanges } from './changes.ts'
import {
  buildCheckKey,
  convertToJointFailure,
  createCheckRun,
  createOtherKindRuns,
  reportJointFailure,
  toDisplayText,
} from './check-runs.ts'
import type { StatusAnalysis, StatusEnd } from './exit-status.ts'
import { inferChecks } from './inferred-checks.ts'
import { loadOutputAnalysis } from './load-output-analysis.ts'
import type { PassReview } from './output/pass-review.ts'
import type { OutputEvidence } from './output/verdicts.ts'
import { findVisibleCommands } from './output/view.ts'
import { resolvePath } from './paths.ts'
import type { CommandEffects, ParsedCommand } from './scope.ts'
import type {
  CheckRun,
  CommandAnalysis,
  CommandEndState,
  CommandOutcome,
  ShellOutputProvider,
  SimpleCommand,
} from './types.ts'

/** `analysis` is undefined if the command was not fully parsed. `startDirectory` is the initial working directory. */
export function createResultResolver(
  effects: CommandEffects,
  analysis: StatusAnalysis | undefined,
  startDirectory: string,
): CommandAnalysis['resolveResult'] {
  const { changesFiles, lastCodeChangeIndex, stashOperations } = findProjectChanges(effects, startDirectory)
  const { index: untrackedIndex = -1, text: untrackedText } = effects.untracked ?? {}
  const untrackedCommand = untrackedText && toDisplayText(untrackedText)
  const visibleCommands = findVisibleCommands(effects.commands)

  return function resolveResult(callEnd: CommandEndState, readOutput?: ShellOutputProvider): CommandAnalysis {
    const end = callEnd === 'not-executed' ? 'failed' : callEnd
    const isProgramMissing = (program?: string) =>
      loadOutputAnalysis().isProgramMissing(program, readOutput?.(), callEnd === 'not-executed')
    const commands: SimpleCommand[] = []
    const checks: CheckRun[] = []
    const autoFixedKeys: string[] = []
    const candidates = new Map<number, CheckRun>()
    const { outcomes, outputHints, passReviews, isStatusUnreliable } = analysis
      ? resolveOutcomes(effects, analysis, end, readOutput)
      : { outcomes: [] }
    const inferences =
      analysis && inferChecks(effects.commands, outcomes, analysis, end, isStatusUnreliable ? undefined : readOutput)
    const sharedFailures: CheckRun[] = []
    const otherKindRuns = new Map<CheckRun, CheckRun[]>()
    effects.commands.forEach((command, index) => {
      const inferredOutcome = outcomes[index]
      if (!inferredOutcome) return
      const { program, words, check, contained, autoFixes, stdoutTarget } = command
      const wasNotRun =
        check &&
        (inferredOutcome === 'failed' ? isProgramMissing(program) : readOutput && hasNoRecipe(command, readOutput))
      const review = passReviews?.get(index)
      const outcome = check?.conclusive === false || wasNotRun ? 'unknown' : (review?.outcome ?? inferredOutcome)
      const directory = resolvePath(startDirectory, command.directory)
      commands.push({
        program,
        words,
        directory,
        outcome,
        pipelineHead: command.pipelineHead?.program,
        contained,
        hasHereDocument: command.hasHereDocument,
        outputFile: stdoutTarget && 'file' in stdoutTarget && !stdoutTarget.appends ? stdoutTarget.file : undefined,
        hasVisibleOutput: visibleCommands.has(command),
      })
      if (autoFixes && end === 'succeeded' && outcome !== 'failed')
        autoFixedKeys.push(buildCheckKey('lint', autoFixes, directory))
      const inference = inferences?.get(command)
      const run = createCheckRun(inference?.inferredCommand ?? command, startDirectory, outputHints?.get(index)?.tools)
      if (!run) return
      const { evidence, inferredCommand } = inference ?? {}
      if (inferredCommand) run.isInferred = true
      run.outcome = evidence === 'failure' ? 'failed' : inferredCommand ? 'unknown' : outcome
      const { showsNoFailure, failedTests = [] } = inference
        ? { showsNoFailure: evidence === 'no-failure', failedTests: inference.failedTests }
        : review
          ? { showsNoFailure: false, failedTests: review.failedTests }
          : (outputHints?.get(index) ?? {})
      if (check?.mayOmitTests && !review?.hasPassingSummary) run.mayOmitTests = true
      if (wasNotRun || review?.hasNoTests || (evidence === 'failure' && isProgramMissing(program))) {
        run.outcome = 'unknown'
        run.isSetupError = true
      } else if (run.outcome === 'unknown' && showsNoFailure) run.showsNoFailure = true
      else if (run.outcome === 'failed' && failedTests.length > 0) run.failedTests = failedTests
      else if (
        run.outcome === 'failed' &&
        !review &&
        readOutput &&
        loadOutputAnalysis().hasOnlySetupError(readOutput())
      )
        run.isSetupError = true
      if (index < lastCodeChangeIndex) run.editedSince = true
      if (index < untrackedIndex) run.laterOperation = untrackedCommand
      const stashOperation = stashOperations.slice(0, index).findLast(Boolean)
      if (stashOperation) run.stashOperation = stashOperation
      const otherRuns = createOtherKindRuns(run, inferredCommand ?? command, startDirectory)
      // The absence of tests does not affect the command's other checks.
      if (review?.hasNoTests)
        for (const other of otherRuns) Object.assign(other, { outcome: 'passed', isSetupError: undefined })
      if (otherRuns.length > 0) otherKindRuns.set(run, otherRuns)
      checks.push(run, ...otherRuns)
      if (evidence === 'shared-failure') sharedFailures.push(run)
      if (inferredOutcome === 'unknown' && check?.conclusive) candidates.set(index, run)
    })
    let failingRuns = sharedFailures
    if (
      failingRuns.length < 2 &&
      !isStatusUnreliable &&
      candidates.size > 1 &&
      checks.every(({ outcome }) => outcome !== 'failed')
    ) {
      const hasFailedStatus = end === 'failed' && analysis?.canFailOnlyThrough([...candidates.keys()])
      failingRuns = [...candidates].flatMap(([index, run]) =>
        hasFailedStatus || outputHints?.get(index)?.showsSharedFailure ? run : [],
      )
    }
    if (failingRuns.length > 1 && !isProgramMissing())
      reportJointFailure(failingRuns.flatMap((run) => [run, ...(otherKindRuns.get(run) ?? [])]))
    for (const [run, otherRuns] of otherKindRuns)
      if (run.outcome === 'failed') convertToJointFailure([run, ...otherRuns])
    return {
      commands,
      checks,
      autoFixedKeys,
      changesFiles,
      changesCode: lastCodeChangeIndex >= 0,
      untrackedCommand,
      stashOperation: stashOperations.findLast(Boolean),
      isExitNegativeResult: analysis?.isExitNegativeResult ?? false,
      polls: effects.polls,
      resolveResult,
    }
  }
}

const IDLE_MAKE_TARGET = /^g?make: (?:Nothing to be done for [`'‘]([^\s'’]+)['’]|[`'‘]([^\s'’]+)['’] is up to date)/gm

/** Returns whether make ran no command for a check's target. Only for a build does that show that the code is correct. */
function hasNoRecipe({ program, task, check }: ParsedCommand, readOutput: ShellOutputProvider): boolean {
  if (!program.endsWith('make') || check?.kind === 'build') return false
  return readOutput()
    .stdout.matchAll(IDLE_MAKE_TARGET)
    .some(([, ...targets]) => targets.includes(task ?? ''))
}

const FAILED_CD = /\bcd:.{0,300}(?:no such file|not a directory|permission denied)|^Set-Location ?:/im

/** The status analysis assumes that `cd` and `rm -f` succeed, so it would attribute their failure to a check that never ran. */
function hasPreparationError({ stdout, stderr }: ShellOutput): boolean {
  const text = `${stderr}\n${stdout}`.trimEnd()
  return FAILED_CD.test(text) || text.startsWith('rm: ', text.lastIndexOf('\n') + 1)
}

/** Returns the outcome of each simple command, or undefined for a command that cannot have run. */
function resolveOutcomes(
  { commands, statusReplaced }: CommandEffects,
  analysis: StatusAnalysis,
  end: StatusEnd,
  readOutput: ShellOutputProvider | undefined,
): {
  outcomes: (CommandOutcome | undefined)[]
  outputHints?: OutputEvidence['outputHints']
  passReviews?: Map<number, PassReview>
  isStatusUnreliable?: true
} {
  const statusOutcomes = commands.map((_, index) => analysis.getOutcome(index, end))
  const shouldReadOutput = readOutput && commands.some(({ check }) => check)
  if (statusReplaced || (shouldReadOutput && end === 'failed' && hasPreparationError(readOutput()))) {
    return { outcomes: statusOutcomes.map((outcome) => outcome && 'unknown'), isStatusUnreliable: true }
  }
  if (!shouldReadOutput) return { outcomes: statusOutcomes }
  const { analyses, outputHints } = loadOutputAnalysis().collectOutputEvidence(readOutput, commands, analysis, end)
  // One outcome can determine others: if `b` failed in `a && b`, then `a` passed.
  const outcomes = statusOutcomes.map((outcome, index) => {
    if (outcome !== 'unknown') return outcome
    const knownOutcomes = new Set(
      analyses.map((item) => item.getOutcome(index, end)).filter((item) => item !== 'unknown'),
    )
    return knownOutcomes.size === 1 ? [...knownOutcomes][0] : 'unknown'
  })
  const passReviews = loadOutputAnalysis().reviewPasses(readOutput, commands, outcomes, analysis, end)
  return { outcomes, outputHints, passReviews }
}
