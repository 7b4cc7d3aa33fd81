// Stores one rule's findings for one session, so that the listener is notified of each finding once.

import type { Finding } from '../session/types.ts'
import { MAX_SUBJECTS } from './limits.ts'
import type { LoopDetector } from './loop-detector.ts'

export interface RecordedFinding extends Finding {
  isActive: boolean
  /** A warning can be downgraded to an info, and the listener is not notified again if it is upgraded back. */
  wasWarning: boolean
  /** The turn in which the finding was first raised. */
  turn: number
  step?: number
}

export interface FindingListener {
  onFinding(finding: Finding): void
  /** The session's current turn and step. */
  readonly position: Pick<RecordedFinding, 'turn' | 'step'>
  readonly loopDetector: LoopDetector
}

export class FindingStore {
  readonly rule: string
  readonly findings = new Map<string, RecordedFinding>()
  overflowed = false
  readonly #listener: FindingListener

  constructor(rule: string, listener: FindingListener) {
    this.rule = rule
    this.#listener = listener
  }

  /**
   * Marks a finding as active. Returns false if its key is new and `MAX_SUBJECTS` has been reached. An existing finding
   * keeps its turn and step unless `position` is `current`.
   */
  raiseFinding(input: Omit<Finding, 'rule'>, position: 'first' | 'current' = 'first'): boolean {
    const { key = input.subject ?? '' } = input
    const existing = this.findings.get(key)
    if (!existing && this.findings.size >= MAX_SUBJECTS) {
      // An evicted subject would be counted again later, so nothing is evicted.
      this.overflowed = true
      return false
    }
    const { turn, step } = existing && position === 'first' ? existing : this.#listener.position
    const wasWarning = existing?.wasWarning === true || input.severity === 'warning'
    const subject = (existing ?? input).subject
    const finding = { ...input, rule: this.rule, subject, isActive: true, wasWarning, turn, step }
    this.findings.set(key, finding)
    if (wasWarning !== existing?.wasWarning) this.#listener.onFinding(finding)
    return true
  }

  /**
   * Raises a finding and marks the session as looping. Each loop raises one warning: further findings in the same loop,
   * from any rule, have the severity `info`.
   */
  raiseLoopFinding(input: Omit<Finding, 'rule'>): boolean {
    const { key = input.subject ?? '' } = input
    const startedLoop = this.#listener.loopDetector.recordRepeat(this.rule, key)
    const isWarning = this.findings.get(key)?.severity === 'warning' || (startedLoop && input.severity === 'warning')
    return this.raiseFinding({ ...input, severity: isWarning ? 'warning' : 'info' })
  }

  /** True if an earlier rule classified the latest call or reply as part of a loop. */
  get inLoop(): boolean {
    return this.#listener.loopDetector.isRepeat
  }

  /** Changes a warning to an info, once it no longer needs attention. */
  downgradeFinding(key = ''): void {
    const finding = this.findings.get(key)
    // Listeners may have retained the finding that they were notified of.
    if (finding?.severity === 'warning') this.findings.set(key, { ...finding, severity: 'info' })
  }

  /** Marks a finding as inactive. */
  clearFinding(key = ''): void {
    const finding = this.findings.get(key)
    if (finding) finding.isActive = false
  }
}
