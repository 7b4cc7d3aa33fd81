// The audit's pipeline subscriber. It runs the live rules over each session's activities, and emits findings and check
// runs to the later subscribers.

import { getToolTraits } from '../dsh/tools.ts'
import type { SessionListener, SessionSubscriber, TrackedSession } from '../session/pipeline.ts'
import type { Activity, ActivityEmitter, BilledSearch, EndedToolCall, Finding, ToolCall } from '../session/types.ts'
import { truncateText } from '../util/text.ts'
import { CheckResolver } from './checks/resolver.ts'
import { CheckRunTracker } from './checks/run-tracker.ts'
import { addResultToFingerprints, type CallClassifier, createCallClassifier } from './classify-call.ts'
import { type FindingListener, FindingStore } from './finding-store.ts'
import { MAX_SUBJECTS } from './limits.ts'
import { LoopDetector } from './loop-detector.ts'
import { LIVE_RULES } from './rules/index.ts'
import type { RuleEvaluator } from './rules/rule.ts'
import type { AuditSettings } from './settings.ts'
import { hasUntrackedEffects } from './untracked-tools.ts'

export const MAX_END_REASON_LENGTH = 40

export function createAuditSubscriber(settings: AuditSettings): SessionSubscriber {
  const classifyCall = createCallClassifier(settings)
  return (session, emit) => new Auditor(settings, classifyCall, session, emit)
}

/** Returns the audit state of `session`, or undefined if its pipeline has no audit subscriber. */
export const findAuditor = ({ listeners }: TrackedSession): Auditor | undefined =>
  listeners.find((listener) => listener instanceof Auditor)

/** For each `run_code` program that has made calls, whether the last of them failed. */
const lastNestedCallFailed = new WeakMap<ToolCall, boolean>()

/** The calls that started an agent of another product, which has no dsh log. */
const externalAgentCalls = new WeakSet<ToolCall>()

export class Auditor implements FindingListener, SessionListener {
  readonly findingStores: FindingStore[] = []
  position: FindingListener['position'] = { turn: 0 }
  readonly loopDetector = new LoopDetector()
  readonly #evaluators: RuleEvaluator[] = []
  readonly #emit: ActivityEmitter
  readonly #classifyCall: CallClassifier
  readonly #checkRuns: CheckRunTracker
  #hasSubagent = false

  constructor(settings: AuditSettings, classifyCall: CallClassifier, session: TrackedSession, emit: ActivityEmitter) {
    this.#emit = emit
    this.#classifyCall = classifyCall
    const checkResolver = new CheckResolver(MAX_SUBJECTS)
    this.#checkRuns = new CheckRunTracker((evidence) => {
      emit(evidence)
      for (const check of checkResolver.addEvidence(evidence))
        for (const evaluator of this.#evaluators) evaluator.onCheckUpdated?.(check)
    })
    for (const rule of LIVE_RULES) {
      const findingStore = new FindingStore(rule.id, this)
      this.findingStores.push(findingStore)
      this.#evaluators.push(rule.createEvaluator(settings, findingStore, session.info))
    }
  }

  onFinding(finding: Finding): void {
    this.#emit({ type: 'finding-raised', finding })
  }

  onActivity(activity: Activity): void {
    try {
      this.#auditActivity(activity)
    } catch (error) {
      // The activity that failed to audit may have changed files.
      this.#invalidateState()
      throw error
    }
  }

  /** Counts the checks of the jobs whose end, or whose output, was never seen. */
  onClosed(): void {
    this.#checkRuns.close()
  }

  #auditActivity(activity: Activity): void {
    switch (activity.type) {
      case 'tool-ended':
        this.#onCallEnded(activity.call)
        break
      case 'model-call-ended': {
        const { turn = this.position.turn, step, start, end } = activity.call
        this.position = { turn, step }
        if (activity.call.unloggedId === undefined) this.loopDetector.beginEvaluation(start ?? end, end)
        for (const evaluator of this.#evaluators) evaluator.onRequest?.(activity.call)
        break
      }
      case 'subagent-spent':
        this.position = { turn: activity.turn }
        for (const evaluator of this.#evaluators) evaluator.onSubagentRequest?.(activity.turn, activity.call)
        break
      case 'subagent-searched':
        this.#onSearch({ turn: activity.turn }, activity.search)
        break
      case 'prompted':
        this.loopDetector.endLoop()
        for (const evaluator of this.#evaluators) evaluator.onPrompt?.(activity.content)
        break
      case 'goal-blocked':
        for (const evaluator of this.#evaluators) evaluator.onGoalBlocked?.(activity.reason)
        break
      case 'job-ended':
        this.#checkRuns.onJobEnded(activity.job)
        break
      case 'child-logged':
        this.#hasSubagent = true
        if (activity.external) for (const call of activity.calls) externalAgentCalls.add(call)
        this.#invalidateState()
        break
      case 'moved':
      case 'notified':
        this.#invalidateState()
        break
      case 'compaction-ended':
        if (activity.outcome === 'completed') this.#invalidateState()
        break
      case 'turn-started':
        for (const evaluator of this.#evaluators) evaluator.onTurnStarted?.()
        break
      case 'turn-ended': {
        const { turn, ending, errorType } = activity.turn
        const endedTurn = { turn, ending: ending && truncateText(ending, MAX_END_REASON_LENGTH), errorType }
        this.position = { turn }
        this.#checkRuns.onTurnEnded()
        for (const evaluator of this.#evaluators) evaluator.onTurnEnded?.(endedTurn)
        this.loopDetector.endLoop()
        break
      }
    }
  }

  #invalidateState(): void {
    for (const evaluator of this.#evaluators) evaluator.onStateInvalidated?.()
  }

  #onSearch(position: FindingListener['position'], search: BilledSearch): void {
    this.position = position
    for (const evaluator of this.#evaluators) evaluator.onSearch?.(position.turn, search)
  }

  #onCallEnded(call: EndedToolCall): void {
    if (call.search) this.#onSearch({ turn: call.turn, step: call.step }, call.search)
    const failed = call.errorType !== undefined
    if (call.parent) lastNestedCallFailed.set(call.parent, failed)
    // A `run_code` program is evaluated by its nested calls, unless it failed and the last of them did not, or it
    // may have changed files by itself.
    const lastCallFailed = lastNestedCallFailed.get(call)
    if (lastCallFailed !== undefined && (lastCallFailed || !failed) && !hasUntrackedEffects(call)) return

    const classified = this.#classifyCall(call)
    if (externalAgentCalls.has(call)) classified.untrackedOperation ??= classified.name
    // A subagent can change files at any time, and a remote tool can have state, so a call is then a repeat only if its
    // result is the same too.
    if (this.#hasSubagent || getToolTraits(call.name).unknownEffects) addResultToFingerprints(classified)
    this.position = { turn: call.turn, step: call.step }
    this.loopDetector.beginEvaluation(call.start, call.end)
    for (const evaluator of this.#evaluators) evaluator.onToolCall?.(classified)
    this.loopDetector.onCallEvaluated(classified.edited)
    this.#checkRuns.onToolCall(classified)
  }
}
