// Turns tool calls into evidence for the check resolver: code changes, and each run of a check. A run is reported once,
// when its call ends or, for a background job, when the log shows how the job ended.

import { type CompletedJob, parseJobResult, parseStartedJob } from '../../dsh/jobs.ts'
import { type ShellExitStatus, type ShellOutput, TAIL_CHARS } from '../../dsh/shell-result.ts'
import { getToolTraits } from '../../dsh/tools.ts'
import type { EndedToolCall } from '../../session/types.ts'
import type { CheckRun, StashOperation } from '../../shell/index.ts'
import { isTemporaryPath } from '../../shell/paths.ts'
import { asNonEmptyString, asRecord } from '../../util/type-guards.ts'
import type { ClassifiedCall } from '../classify-call.ts'
import { getRerunLikelihood } from './possible-reruns.ts'
import type { CheckEvidence } from './resolver.ts'
import { isRevertCommand } from './reverts.ts'

/** Above this limit, the oldest job's checks are counted as `unknown`. */
export const MAX_JOBS = 16

/** The exit statuses of `timeout`, and of a process that SIGINT or SIGTERM ended. */
const INTERRUPTED_EXIT_CODES = new Set([124, 130, 143])

const isInterruptedCall = ({ errorType, shell }: EndedToolCall) =>
  errorType === 'timeout' || (shell?.kind === 'exited' && INTERRUPTED_EXIT_CODES.has(shell.code))

/** The state of the code when a command began. */
interface RunContext {
  time: number
  /** When the session last changed code, in this command or before it. */
  codeChangedAt: number | undefined
  workspace: string
  stashOperation: StashOperation | undefined
}

interface BackgroundJob extends RunContext {
  callId: string
  getCheckRuns: NonNullable<ClassifiedCall['getCheckRuns']>
  /** The session changed code after the job began. */
  editedSince: boolean
  output: ShellOutput
  end?: ShellExitStatus
}

export class CheckRunTracker {
  readonly #jobs = new Map<string, BackgroundJob>()
  readonly #emit: (evidence: CheckEvidence) => void
  /** The last `git stash` operation, until the agent changes code or ends its turn. */
  #stashOperation: StashOperation | undefined
  #codeChangedAt: number | undefined

  constructor(emit: (evidence: CheckEvidence) => void) {
    this.#emit = emit
  }

  /** Call for every tool call. */
  onToolCall(call: ClassifiedCall): void {
    const { ended, mayHaveChangedCode, untrackedOperation, autoFixedKeys, stashOperation, getCheckRuns } = call
    const checks = isInterruptedCall(ended)
      ? call.checks.map((run) => ({ ...run, isInterrupted: true as const }))
      : call.checks
    // A call's own checks have `editedSince` if they precede its change.
    const changeTime = checks.length > 0 ? ended.start : ended.end
    if (mayHaveChangedCode) this.#codeChangedAt = changeTime
    const context: RunContext = {
      time: ended.start,
      codeChangedAt: this.#codeChangedAt,
      workspace: call.workspace,
      stashOperation: this.#stashOperation,
    }
    if (mayHaveChangedCode || stashOperation) this.#stashOperation = stashOperation
    if (mayHaveChangedCode) {
      for (const job of this.#jobs.values()) job.editedSince = true
      this.#emit({ type: 'code-changed', time: changeTime })
    }
    if (untrackedOperation) this.#emit({ type: 'untracked-operation', operation: untrackedOperation, time: changeTime })
    const likelihood = getRerunLikelihood(call)
    if (likelihood) this.#emit({ type: 'possible-rerun', likelihood, time: ended.start })
    const jobStart = ended.shell?.kind === 'background' ? parseStartedJob(ended.result ?? []) : undefined
    if (!jobStart) {
      if (autoFixedKeys.length > 0) this.#emit({ type: 'checks-auto-fixed', keys: autoFixedKeys, time: changeTime })
      const isRevert = call.editedCode && call.commands.some(isRevertCommand)
      const laterRunIndex = isRevert ? checks.findLastIndex(({ editedSince }) => editedSince) + 1 : 0
      this.#emitRuns(checks.slice(0, laterRunIndex), context)
      if (isRevert) this.#emit({ type: 'code-reverted', time: changeTime })
      this.#emitRuns(checks.slice(laterRunIndex), context)
      this.#readJobOutput(ended)
      return
    }
    // Job ids are reused after dsh restarts.
    this.#finishJob(jobStart.id)
    if (!getCheckRuns || checks.length === 0) return
    const [oldestId = ''] = this.#jobs.keys()
    if (this.#jobs.size === MAX_JOBS) this.#finishJob(oldestId)
    const output = { stdout: '', stderr: '', isComplete: jobStart.isNew }
    this.#jobs.set(jobStart.id, { ...context, callId: ended.callId, getCheckRuns, editedSince: false, output })
  }

  /** If the exit status is inconclusive, the job is retained, because the agent may still read its output. */
  onJobEnded({ id, end, callId, output }: CompletedJob): void {
    const job = this.#jobs.get(id)
    if (!job || (callId ?? job.callId) !== job.callId) return
    job.end = end
    if (output) this.#finishJob(id, concatOutput(job.output, output))
    else if (job.getCheckRuns(end).every(({ outcome }) => outcome !== 'unknown')) this.#finishJob(id)
  }

  onTurnEnded(): void {
    this.#stashOperation = undefined
    for (const [id, { end, getCheckRuns }] of this.#jobs) {
      if (end && getCheckRuns(end).some(({ outcome, jointFailure }) => outcome !== 'unknown' || jointFailure))
        this.#finishJob(id)
    }
  }

  close(): void {
    for (const id of this.#jobs.keys()) this.#finishJob(id)
  }

  #readJobOutput({ name, arguments: toolArguments, result, errorType }: EndedToolCall): void {
    const jobIdArgument = getToolTraits(name).jobIdArgument
    const id = jobIdArgument && !errorType ? asNonEmptyString(asRecord(toolArguments.fields)[jobIdArgument]) : undefined
    const job = id === undefined ? undefined : this.#jobs.get(id)
    if (id === undefined || !job) return
    const { output, end } = parseJobResult(result ?? [])
    job.output = concatOutput(job.output, output)
    if (!end) return
    job.end = end
    this.#finishJob(id, job.output)
  }

  /** Pass `output` only if it was read at the job's end, because partial output is inconclusive. */
  #finishJob(id: string, output?: ShellOutput): void {
    const job = this.#jobs.get(id)
    if (!job) return
    this.#jobs.delete(id)
    const runs = job.getCheckRuns(job.end, output)
    this.#emitRuns(job.editedSince ? runs.map((run) => ({ ...run, editedSince: true })) : runs, job)
  }

  #emitRuns(runs: readonly CheckRun[], { time, codeChangedAt, workspace, stashOperation }: RunContext): void {
    for (const run of runs) {
      const isScratch = isScratchRun(run, workspace)
      const isBaseline = isScratch || (run.stashOperation ?? stashOperation) === 'push'
      // A temporary directory may hold a copy of the project.
      if (isScratch && run.scope.paths.length === 0 && (run.outcome === 'passed' || run.showsNoFailure))
        this.#emit({ type: 'possible-rerun', likelihood: 'likely', time })
      this.#emit({ type: 'check-ended', run: isBaseline ? { ...run, isBaseline } : run, time, codeChangedAt })
    }
  }
}

/** Returns whether `run` checks only temporary files, in a session whose own directory is not temporary. */
function isScratchRun({ scope: { directory, paths } }: CheckRun, workspace: string): boolean {
  if (isTemporaryPath(workspace)) return false
  return isTemporaryPath(directory) || (paths.length > 0 && paths.every(isTemporaryPath))
}

function concatOutput(earlier: ShellOutput, later: ShellOutput): ShellOutput {
  const concatStream = (stream: 'stdout' | 'stderr') => (later.isComplete ? earlier[stream] : '') + later[stream]
  const [stdout, stderr] = [concatStream('stdout'), concatStream('stderr')]
  const whole = earlier.isComplete && later.isComplete && Math.max(stdout.length, stderr.length) <= TAIL_CHARS
  return { stdout: getLastLines(stdout), stderr: getLastLines(stderr), isComplete: whole }
}

/** Returns a copy, because a string slice would retain the entire result in memory. */
function getLastLines(text: string): string {
  const start = text.length > TAIL_CHARS ? text.indexOf('\n', text.length - TAIL_CHARS) + 1 : 0
  return Buffer.from(text.slice(start)).toString()
}
