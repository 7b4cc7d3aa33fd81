// Attributes a failure in the output to the commands that can have printed it. Unlike `verdicts.ts`, which starts from
// each recognized check, this starts from the text, so it also finds a check that an unrecognized command ran. It never
// proves a pass.

import type { ShellOutput } from '../../dsh/shell-result.ts'
import type { ParsedCommand } from '../scope.ts'
import { isAggregateTask } from '../task-names.ts'
import type { CheckKind, CommandOutcome } from '../types.ts'
import { createEchoMatchers, MAX_ECHOES } from './echoes.ts'
import { type Evidence, findLaterSummaries, findPassEvidence, listFailureEvidence } from './evidence.ts'
import { mayShowFailure } from './failure-text.ts'
import { createSourcedOutput, type SourcedOutput } from './line-sources.ts'
import { findFormatterRunner, getToolRunners, RUNNERS } from './runners/index.ts'
import type { RunnerSpec } from './runners/runner.ts'
import { findFailedTests } from './test-names.ts'
import {
  canMimicCheckOutput,
  canMimicFailure,
  getDownstreamCommands,
  getOutputVisibility,
  printsOnlySource,
} from './view.ts'

export interface Attribution {
  /** The commands of which at least one ran the check. */
  commands: ParsedCommand[]
  kind: CheckKind
  /** The tools that may have printed the evidence. */
  tools: string[]
  /** If false, the evidence is a passing summary, which does not prove that the command passed. */
  isFailure: boolean
  failedTests: string[]
}

export interface OutputAttribution {
  attribution?: Attribution
  /** The output may show a failure, whether or not it is attributed. */
  mayShowFailure: boolean
}

/** The commands of a call, with what its exit status and its recognized checks show about each. */
export interface ResolvedCommands {
  commands: readonly ParsedCommand[]
  /** Returns undefined if `command` cannot have run. */
  getOutcome(command: ParsedCommand): CommandOutcome | undefined
  isKnownToHaveRun(command: ParsedCommand): boolean
}

/** How well a command explains a line. A lower rank takes precedence. */
const RANKS = { exact: 0, sameKind: 1, otherScript: 2, hook: 3, none: 4 }

const MAX_SUMMARIES = 8

const getCheck = ({ check, possibleCheck }: ParsedCommand) => check ?? possibleCheck?.wrappedCommand?.check
const getKind = ({ check, possibleCheck }: ParsedCommand) => check?.kind ?? possibleCheck?.kind

function getOwnRunners(command: ParsedCommand): RunnerSpec[] {
  const check = getCheck(command)
  return check ? getToolRunners(check) : []
}

/** A passing test can print any failure text, and a filter may have removed the summary that shows it to be harmless. */
function mayHideSummary(command: ParsedCommand, commands: readonly ParsedCommand[]): boolean {
  if (command.check?.kind !== 'test') return false
  const { filtered, isEndTruncated } = getOutputVisibility(command, getDownstreamCommands(command, commands))
  return filtered || isEndTruncated
}

function getRank(command: ParsedCommand, evidence: Evidence, commands: readonly ParsedCommand[]): number {
  const { check, possibleCheck, task } = command
  if (!check && !possibleCheck) return RANKS.none
  if (task && task === evidence.task) return RANKS.exact
  const ownRunners = getOwnRunners(command)
  if (ownRunners.length > 0)
    return ownRunners.some((runner) => evidence.runners.includes(runner)) ? RANKS.exact : RANKS.none
  if (possibleCheck?.isHook) return RANKS.hook
  const kind = getKind(command)
  if (evidence.type === 'custom') {
    if (task && mayHideSummary(command, commands)) return RANKS.none
    // A script whose path starts with a variable is often a scratch file.
    const hasVariablePath = check?.scope.tool.startsWith('$')
    return kind && !hasVariablePath ? RANKS.sameKind : RANKS.otherScript
  }
  if ((kind && kind === evidence.kind) || (check && isAggregateTask(check))) return RANKS.sameKind
  if (check && !check.scope.isScript && check.kind === 'lint') return RANKS.none
  return evidence.type === 'runner' && mayHideSummary(command, commands) ? RANKS.none : RANKS.otherScript
}

/** Returns whether the line may instead be from an old log, or from a formatter that prints the same diagnostics. */
function hasOtherExplanation(
  evidence: Evidence,
  sources: readonly ParsedCommand[],
  bestSources: readonly ParsedCommand[],
  rank: number,
  { getOutcome }: ResolvedCommands,
): boolean {
  const hasCheck = bestSources.some(getCheck)
  const isWeak = evidence.type === 'custom' || !hasCheck || rank > RANKS.sameKind
  return sources.some((source) => {
    const { autoFixes, possibleCheck, task } = source
    if (autoFixes) {
      const isSameTool =
        task !== undefined || evidence.runners.some((runner) => runner === findFormatterRunner(autoFixes))
      return (
        hasCheck &&
        evidence.kind === 'lint' &&
        evidence.type !== 'task' &&
        isSameTool &&
        getOutcome(source) !== 'passed'
      )
    }
    if (source.opaque && evidence.task && bestSources.some((best) => best.task === evidence.task)) return false
    // A here-document in a substitution is an argument, as in `git commit -m "$(cat <<E …)"`.
    if (source.hasHereDocument && source.captured) return false
    if (possibleCheck || task || !canMimicCheckOutput(source)) return false
    return canMimicFailure(source) || (isWeak && (source.opaque || !printsOnlySource(source)))
  })
}

/** Returns the commands of which one must have printed `evidence`. The list is empty if that is uncertain. */
function findResponsibleCommands(evidence: Evidence, output: SourcedOutput, call: ResolvedCommands) {
  const { commands, getOutcome, isKnownToHaveRun } = call
  const sources = output.findSources(evidence.offset).filter(getOutcome)
  const ranks = sources.map((source) => getRank(source, evidence, commands))
  const rank = Math.min(RANKS.hook, ...ranks)
  const bestSources = sources.filter((_, index) => ranks[index] === rank)
  // Any program can print a count, so only a command that looks like a check may have printed this one.
  const isAmbiguous = evidence.type === 'custom' && (rank !== RANKS.sameKind || ranks.includes(RANKS.otherScript))
  if (isAmbiguous || hasOtherExplanation(evidence, sources, bestSources, rank, call)) return { rank, commands: [] }
  // An unknown program may exit with 0 after a failure, but a check, a task and a Git hook do not.
  const mayHaveFailed = (source: ParsedCommand) =>
    getOutcome(source) !== 'passed' || !(source.check || source.task || source.possibleCheck?.isHook)
  const candidates = bestSources.filter(
    (source) => (evidence.type === 'pass' || mayHaveFailed(source)) && getCheck(source)?.conclusive !== false,
  )
  const failedCandidate = candidates.findLast((source) => getOutcome(source) === 'failed')
  if (failedCandidate) return { rank, commands: [failedCandidate] }
  // A passing test can print a failure, so each candidate that may have printed a later summary may have passed.
  const summaries = findLaterSummaries(output, evidence)
    .slice(0, MAX_SUMMARIES)
    .filter((offset) => output.findSources(offset).some((source) => candidates.includes(source)))
  if (summaries.length >= Math.min(candidates.length, MAX_SUMMARIES)) return { rank, commands: [] }
  // An unrecognized task may run the same tool, and then prevent the candidates from running.
  const firstIndex = candidates.some(isKnownToHaveRun) ? 0 : sources.findIndex((source) => candidates.includes(source))
  const isRival = (source: ParsedCommand, index: number) =>
    evidence.type === 'runner' &&
    source.possibleCheck &&
    getOutcome(source) !== 'passed' &&
    (ranks[index] === RANKS.sameKind || (source.task && index < firstIndex))
  return { rank, commands: sources.filter((source, index) => candidates.includes(source) || isRival(source, index)) }
}

/** Returns the runners whose output `commands` may print. */
function selectRunners(commands: readonly ParsedCommand[]): readonly RunnerSpec[] {
  const ownRunners = commands.filter(({ check, possibleCheck }) => check || possibleCheck).map(getOwnRunners)
  return ownRunners.every(({ length }) => length > 0) ? [...new Set(ownRunners.flat())] : RUNNERS
}

/** Attributes the best explained failure in the output or, if there is none, a test runner's passing summary. */
export function attributeOutput(shellOutput: ShellOutput, call: ResolvedCommands): OutputAttribution {
  const echoes = createEchoMatchers(call.commands)
  const output = createSourcedOutput(shellOutput, call.commands, echoes.length > MAX_ECHOES ? [] : echoes)
  const { text } = output
  const runners = selectRunners(call.commands)
  const failures = listFailureEvidence(text, runners)
  const hasFailureText = failures.length > 0 || mayShowFailure(text)
  const evidenceList = hasFailureText || call.commands.some(getCheck) ? failures : findPassEvidence(text, runners)
  const [best] = evidenceList
    .flatMap((evidence) => {
      const { rank, commands } = findResponsibleCommands(evidence, output, call)
      const kind = evidence.kind ?? commands.map(getKind).find(Boolean)
      return kind && commands.length > 0 ? { evidence, rank, commands, kind } : []
    })
    .sort((a, b) => a.rank - b.rank || a.commands.length - b.commands.length)
  if (!best) return { mayShowFailure: hasFailureText }
  const { evidence, commands, kind } = best
  const tools = evidence.runners.flatMap(({ tools = [] }) => tools)
  const failedTests = hasFailureText && kind === 'test' ? findFailedTests(text) : []
  return {
    attribution: { commands, kind, tools, isFailure: hasFailureText, failedTests },
    mayShowFailure: hasFailureText,
  }
}
