// Resolves the state of each check from runs and code changes. The live rules, the reports and the gate all use it, so
// this is the only definition of what clears a failure. Its input and output are plain data.

import type { Activity, RerunLikelihood } from '../../session/types.ts'
import type { CheckKind, CheckRun, JointFailure } from '../../shell/index.ts'
import { setLruEntry } from '../../util/lru.ts'
import { isCompleteTask, isPartialTestRun, isTentativeRun, mayCoverFailure, mayFixFailure } from './scope.ts'

/** `stale`: code changed after the pass began. `missing`: no check of a kind ran. */
export type CheckState = 'passed' | 'failed' | 'stale' | 'unknown' | 'missing'

const EVIDENCE_TYPES = [
  'check-ended',
  'checks-auto-fixed',
  'code-changed',
  'code-reverted',
  'possible-rerun',
  'untracked-operation',
] as const

export type CheckEvidence = Extract<Activity, { type: (typeof EVIDENCE_TYPES)[number] }> & {
  sessionId?: string
  /** The run was in another working tree, so a pass proves nothing about the audited one. */
  isExternal?: boolean
}

export interface ResolvedCheck {
  key: string
  /** A joint failure, as of `lint && test`, can have several kinds. */
  kinds: CheckKind[]
  command: string
  state: Exclude<CheckState, 'missing'>
  /** When the run that determines `state` began. */
  time: number
  /** The session of that run or, while `failureCount` is positive, of the last failure. */
  sessionId?: string
  isExternal?: boolean
  /** The number of failures since the last pass. If `state` is `unknown`, no pass has confirmed that they are fixed. */
  failureCount: number
  failedTests?: string[]
  /** The run that determines `state` may have omitted tests. */
  isPartial?: true
  /** See `CheckRun.isInferred`. */
  isInferred?: true
  /** See `CheckRun.isSetupError`. */
  isSetupError?: true
  /** The last run failed, but that is weak evidence: see `isTentativeRun`. */
  isTentative?: boolean
  /** If the last run failed, the keys of the runs that include it. */
  coveredBy?: string[]
  /** The check passed, but `state` is `unknown` because this later command or tool may have changed code. */
  laterOperation?: string
}

interface CheckRecord extends ResolvedCheck {
  /** The value of `#sequence` when the record was written. */
  sequence: number
  /** Set while `failureCount` is positive. `run` is absent for a joint failure. */
  failure?: { clearingKeys: string[]; run?: CheckRun }
}

type RunEvidence = Extract<CheckEvidence, { type: 'check-ended' }>

export const isCheckEvidence = (activity: Activity): activity is CheckEvidence =>
  (EVIDENCE_TYPES as readonly string[]).includes(activity.type)

/** Of the evidence with one identity, only the latest affects the final state of a check. */
export function getEvidenceIdentity(evidence: CheckEvidence): string {
  if (evidence.type === 'checks-auto-fixed') return evidence.keys.join('\n')
  if (evidence.type !== 'check-ended') return evidence.type === 'possible-rerun' ? evidence.likelihood : evidence.type
  const { run, isExternal } = evidence
  return JSON.stringify([
    run.key,
    run.outcome,
    run.showsNoFailure,
    run.editedSince,
    run.isSetupError,
    run.isBaseline,
    run.isInterrupted,
    run.mayOmitTests,
    run.covers,
    run.jointFailure?.key,
    isExternal,
  ])
}

const hasCommonKey = (a: readonly string[], b: readonly string[]) => a.some((key) => b.includes(key))

export class CheckResolver {
  /** The checks with no open failure. */
  readonly #settled = new Map<string, CheckRecord>()
  readonly #failing = new Map<string, CheckRecord>()
  readonly #maxChecks: number
  /** The number of evidence entries so far, which orders entries with equal times. */
  #sequence = 0
  #lastChange = { sequence: 0, time: -Infinity }
  #lastUntracked = { sequence: 0, time: -Infinity, operation: '' }
  #updatedRecords = new Set<CheckRecord>()

  /** Retains at most `maxChecks` failing checks, and as many others. */
  constructor(maxChecks: number) {
    this.#maxChecks = maxChecks
  }

  /**
   * Applies `evidence`, and returns the checks that it updated. A background job's run can arrive after later evidence,
   * which it then does not override.
   */
  addEvidence(evidence: CheckEvidence): ResolvedCheck[] {
    this.#updatedRecords = new Set()
    const sequence = ++this.#sequence
    if (evidence.type === 'code-changed')
      this.#lastChange = { sequence, time: Math.max(this.#lastChange.time, evidence.time) }
    else if (evidence.type === 'untracked-operation') {
      const time = Math.max(this.#lastUntracked.time, evidence.time)
      this.#lastUntracked = { sequence, time, operation: evidence.operation }
    } else if (evidence.type === 'checks-auto-fixed') this.#applyAutoFix(evidence.keys, evidence.time)
    else if (evidence.type === 'code-reverted') this.#applyRevert(evidence.time)
    else if (evidence.type === 'possible-rerun') this.#applyPossibleRerun(evidence.likelihood, evidence.time)
    else if (!evidence.run.isBaseline) this.#applyRun(evidence)
    return Array.from(this.#updatedRecords, (record) => this.#toResolvedCheck(record))
  }

  /** Returns every check, oldest first. */
  listChecks(): ResolvedCheck[] {
    return [...this.#settled.values(), ...this.#failing.values()]
      .map((record) => this.#toResolvedCheck(record))
      .sort((a, b) => a.time - b.time)
  }

  #toResolvedCheck(record: CheckRecord): ResolvedCheck {
    const { sequence, failure: _, laterOperation: operationInSameCall, ...check } = record
    if (check.state !== 'passed') return check
    const isLater = (event: { sequence: number; time: number }) => sequence < event.sequence || check.time < event.time
    if (isLater(this.#lastChange)) return { ...check, state: 'stale' }
    const laterOperation = isLater(this.#lastUntracked) ? this.#lastUntracked.operation : operationInSameCall
    return laterOperation ? { ...check, state: 'unknown', laterOperation } : check
  }

  #storeRecord(record: CheckRecord): void {
    const [target, other] = record.failure ? [this.#failing, this.#settled] : [this.#settled, this.#failing]
    other.delete(record.key)
    setLruEntry(target, record.key, record, this.#maxChecks)
    this.#updatedRecords.add(record)
  }

  #listFailuresUntil(time: number) {
    return [...this.#failing.values()].flatMap((record) =>
      record.failure && record.time <= time ? { record, ...record.failure } : [],
    )
  }

  #applyRun(evidence: RunEvidence): void {
    const { run, time, sessionId, isExternal } = evidence
    const { key, kind, command, outcome, showsNoFailure, editedSince, failedTests, coveredBy = [] } = run
    const previous = this.#failing.get(key) ?? this.#settled.get(key)
    if (previous && previous.time > time && (previous.state !== 'unknown' || previous.failure)) return
    // A setup error is no evidence about the code, so it neither raises a warning nor removes one.
    if (run.isSetupError && previous?.failure) return
    // A run whose code changed before the model read its result, as in a mutation test, is not the latest evidence.
    const isOutdated = editedSince || run.isSetupError
    const state = isOutdated ? (outcome === 'passed' ? 'stale' : 'unknown') : outcome
    const record: CheckRecord = {
      key,
      kinds: [kind],
      command,
      state,
      time,
      sessionId,
      isExternal,
      failureCount: 0,
      sequence: this.#sequence,
      laterOperation: run.laterOperation,
      isInferred: run.isInferred,
      isSetupError: run.isSetupError,
      isPartial: isPartialTestRun(run) || undefined,
    }
    if (outcome === 'failed') {
      const failure = { clearingKeys: [key, ...coveredBy], run }
      // This failure explains each joint failure that includes the check, so that one cause raises one warning.
      for (const other of this.#listFailuresUntil(Infinity))
        if (!other.run && hasCommonKey(other.clearingKeys, failure.clearingKeys)) this.#clearFailure(other.record)
      const failureCount = (previous?.failureCount ?? 0) + 1
      // One timeout may only mean that the limit was too short.
      const isTentative = isTentativeRun(run) || (run.isInterrupted && failureCount === 1)
      this.#storeRecord({
        ...record,
        failure,
        failureCount,
        coveredBy,
        isTentative,
        failedTests: isOutdated ? undefined : failedTests,
      })
      return
    }
    const confirmsPass = showsNoFailure && previous && this.#toResolvedCheck(previous).state === 'passed'
    if (outcome === 'passed' || !(previous?.failure || confirmsPass)) this.#storeRecord(record)
    if (run.jointFailure && !showsNoFailure) this.#applyJointFailure(run.jointFailure, record, run)
    else this.#supersedeFailures(evidence, record)
    // The failures that the run cleared have its time, so it is stored again to sort after them.
    if (outcome === 'passed') this.#storeRecord(record)
  }

  /** Clears the failures that `run` proves to be fixed, and sets those that it may have superseded to `unknown`. */
  #supersedeFailures({ run, codeChangedAt = -Infinity }: RunEvidence, runRecord: CheckRecord): void {
    const coveredKeys = [run.key, ...(run.covers ?? [])]
    for (const { record, clearingKeys, run: failedRun } of this.#listFailuresUntil(runRecord.time)) {
      const isNewerCode = codeChangedAt > record.time
      // A run of the same code that may have failed adds no evidence.
      if (!isNewerCode && run.outcome !== 'passed' && !run.showsNoFailure) continue
      const isCovered = hasCommonKey(clearingKeys, coveredKeys)
      const mayApply = !runRecord.isExternal || record.isExternal === true
      const mayBeCovered = failedRun !== undefined && mayApply && mayCoverFailure(run, failedRun)
      const isSameKind = record.kinds.includes(run.kind)
      const mayFixJointFailure = !failedRun && mayApply && isSameKind
      // An agent often checks a fix under another selection of files or names.
      const mayBeReselected = isSameKind && isNewerCode && record.isTentative
      // An inferred script can never pass, so only a whole check of its kind can clear its failure.
      const replacesInferred =
        failedRun?.isInferred &&
        failedRun.scope.isScript &&
        isSameKind &&
        mayApply &&
        !run.scope.isPartial &&
        !run.mayOmitTests
      if (
        run.outcome === 'passed' &&
        (isCovered || replacesInferred || (mayBeCovered && isCompleteTask(run, failedRun)))
      )
        this.#clearFailure(record, failedRun && runRecord)
      else if (isCovered || mayBeCovered || mayFixJointFailure || mayBeReselected) this.#markUnconfirmed(record)
    }
  }

  /** A command whose failure was inferred from its output is not recognized when it succeeds silently. */
  #applyPossibleRerun(likelihood: RerunLikelihood, time: number): void {
    for (const { record, run } of this.#listFailuresUntil(time))
      if (likelihood === 'likely' || run?.isInferred) this.#markUnconfirmed(record)
  }

  /** The code that failed may no longer exist. */
  #applyRevert(time: number): void {
    for (const { record } of this.#listFailuresUntil(time)) this.#markUnconfirmed(record)
  }

  /** The failure is no longer the latest evidence, but it fails a gate until a pass clears it. */
  #markUnconfirmed(record: CheckRecord): void {
    if (record.state === 'failed') this.#storeRecord({ ...record, state: 'unknown', failedTests: undefined })
  }

  #applyJointFailure({ key, kinds, command, coveredBy }: JointFailure, runRecord: CheckRecord, run: CheckRun): void {
    const isExplained = this.#listFailuresUntil(Infinity).some(
      ({ record, clearingKeys }) =>
        record.key !== key && record.state === 'failed' && hasCommonKey(clearingKeys, coveredBy),
    )
    const isSuperseded = coveredBy.some((other) => (this.#settled.get(other)?.time ?? 0) > runRecord.time)
    if (isExplained || isSuperseded) return
    const failureCount = (this.#failing.get(key)?.failureCount ?? 0) + 1
    this.#storeRecord({
      ...runRecord,
      key,
      kinds,
      command,
      state: run.editedSince ? 'unknown' : 'failed',
      isTentative: isTentativeRun(run),
      failureCount,
      failure: { clearingKeys: coveredBy },
    })
  }

  /** A formatter fixes the checks with `keys`, and may have fixed any other failure of the same tool. */
  #applyAutoFix(keys: readonly string[], time: number): void {
    for (const { record, clearingKeys, run } of this.#listFailuresUntil(time)) {
      if (hasCommonKey(clearingKeys, keys)) this.#clearFailure(record)
      else if (run && keys.some((key) => mayFixFailure(key, run))) this.#markUnconfirmed(record)
    }
  }

  /** Without `pass`, the failure is gone, but nothing has verified the current code. */
  #clearFailure({ key, kinds, command, ...failed }: CheckRecord, pass?: CheckRecord): void {
    const { time, sessionId, isExternal, sequence, laterOperation, isPartial } = pass ?? failed
    const state = pass?.state ?? 'stale'
    this.#storeRecord({
      key,
      kinds,
      command,
      state,
      time,
      sessionId,
      isExternal,
      sequence,
      laterOperation,
      isPartial,
      failureCount: 0,
    })
    // A joint failure is not a check that can be run again.
    if (!failed.failure?.run) this.#settled.delete(key)
  }
}

/** The limit bounds the comparisons for each run. */
const MAX_STORED_CHECKS = 2000

/** Resolves `evidence` from any number of sessions, in any order. Entries with equal times keep their order. */
export function resolveChecks(evidence: readonly CheckEvidence[]): ResolvedCheck[] {
  const resolver = new CheckResolver(MAX_STORED_CHECKS)
  for (const entry of evidence.toSorted((a, b) => a.time - b.time)) resolver.addEvidence(entry)
  return resolver.listChecks()
}

/** Returns the check that determines the state of `checks` as a whole, or undefined if the state is `missing`. */
export function findDecisiveCheck(checks: readonly ResolvedCheck[]): ResolvedCheck | undefined {
  const localChecks = checks.filter(({ isExternal }) => !isExternal)
  return (
    checks.findLast(({ state }) => state === 'failed') ??
    checks.findLast(({ failureCount }) => failureCount > 0) ??
    localChecks.findLast(({ state, isPartial }) => state === 'passed' && !isPartial) ??
    localChecks.findLast(({ state }) => state === 'passed') ??
    localChecks.at(-1)
  )
}
