// Consumes one session's events and emits start and end activities. Uses event timestamps only, and performs no I/O.

import type { MessageContent } from '../dsh/content.ts'
import type { ApprovalOutcome, EventByKind, KnownEvent, ModelRoute, StepRef, UnloggedRequest } from '../dsh/events.ts'
import { TITLE_PURPOSE } from '../dsh/request-feed.ts'
import { getPromptTokens } from '../dsh/stream.ts'
import { LEGACY_CWD_TOOL } from '../dsh/tools.ts'
import { computeCacheMissCost, createPricer, type Pricer } from '../pricing/index.ts'
import { truncateText } from '../util/text.ts'
import { ActiveTimeCounter } from './active-time.ts'
import { CacheMissDetector } from './cache-misses.ts'
import { ModelRequestTracker, type StepState } from './model-requests.ts'
import { SkillCallTracker } from './skill-calls.ts'
import { ToolCallTracker } from './tool-calls.ts'
import type {
  ActivityEmitter,
  Approval,
  Compaction,
  ModelCall,
  SkillCall,
  Turn,
  TurnErrorType,
  WaitState,
} from './types.ts'

export interface SessionTrackerOptions {
  /** Defaults to the bundled price lists, in USD. */
  price?: Pricer
  shellTools: readonly string[]
  /** Returns whether a skill exists, for a session that logged its catalog before tracking began. */
  isOfferedSkill?: (name: string) => boolean
  /** The state of the session's previous tracker, if any. */
  state?: TrackerState
}

const MAX_TITLE_LENGTH = 200
/** No real session has this many. The limit keeps memory bounded if decisions stop being logged. */
const MAX_OPEN_APPROVALS = 100

/**
 * These events can be logged long after a turn has stopped, or while it hangs, so they do not update `lastActiveAt`.
 */
const PASSIVE_EVENT_KINDS = new Set<KnownEvent['kind']>([
  'ignored',
  'prompt-queued',
  'job-ended',
  'goal-blocked',
  'model-search',
  'title',
  'forked',
  'moved',
  'rated',
  'rewritten',
])

const ERROR_TYPE_BY_END_REASON = new Map<string, TurnErrorType>([
  ['aborted', 'aborted'],
  ['blocked', 'blocked'],
  ['max-tokens', 'max_tokens'],
  // dsh writes these two later, to close a turn truncated by a crash or a fork. The actual end was not observed.
  ['interrupted', 'unobserved'],
  ['forked', 'unobserved'],
])

/** The state from a session's earlier events that a tracker needs to account for the next request. */
export interface TrackerState {
  cacheMisses: CacheMissDetector
  /** The skill that was active when the previous tracker was closed. */
  skill?: SkillCall
  /** The step whose request was in flight at a config reload. */
  suspendedStep?: StepState
}

export class SessionTracker {
  readonly state: TrackerState
  title: string | undefined
  /** The timestamp of the last activity. */
  lastActiveAt = 0
  /** Undefined between turns, and in a turn whose start was not seen. */
  openTurn: Turn | undefined

  /** The latest step of the current turn, whether or not its start was observed. */
  #step: StepRef | undefined
  /** A session forked in mid-turn first logs the end of its parent's turn, which does not count for the fork. */
  #isClosingParentTurn = false
  #lastMoveWasLegacy = false
  #idleSince: number | undefined
  #queuedPrompt: MessageContent | undefined
  /** The sender of the oldest prompt that has not reached the model. It can be queued during the previous turn. */
  #queuedSender: Turn['sender']
  #reply: MessageContent | undefined
  #contextWindow: number | undefined
  #promptTokens: number | undefined
  #compaction: Compaction | undefined
  readonly #approvals = new Map<string, Approval>()
  readonly #activeTime = new ActiveTimeCounter()
  readonly #emit: ActivityEmitter
  readonly #price: Pricer
  readonly #requests = new ModelRequestTracker((call) => this.#onModelCallEnded(call))
  readonly #tools: ToolCallTracker
  readonly #skills: SkillCallTracker

  constructor(
    emit: ActivityEmitter,
    { price = createPricer(), shellTools, isOfferedSkill, state }: SessionTrackerOptions,
  ) {
    this.state = state ?? { cacheMisses: new CacheMissDetector() }
    this.#emit = emit
    this.#price = price
    this.#skills = new SkillCallTracker(emit, isOfferedSkill)
    this.#tools = new ToolCallTracker(shellTools, (call) => {
      this.#skills.onToolEnded(call)
      emit({ type: 'tool-ended', call })
    })
  }

  get route(): ModelRoute {
    return this.#requests.route
  }

  get activeSkill(): SkillCall | undefined {
    return this.#skills.current
  }

  get contextFill(): number | undefined {
    return this.#contextWindow && this.#promptTokens !== undefined
      ? this.#promptTokens / this.#contextWindow
      : undefined
  }

  /** Undefined until the events show whether a turn is in progress. */
  get wait(): WaitState | undefined {
    const approval = this.#approvals.size > 0 ? this.#approvals.values().next().value : undefined
    if (approval) return { on: 'approval', since: approval.start }
    if (this.#compaction) return { on: 'compaction', since: this.#compaction.start }
    if (!this.#step) return this.#idleSince === undefined ? undefined : { on: 'prompt', since: this.#idleSince }
    return this.#tools.wait ?? this.#requests.wait ?? { on: 'harness', since: this.lastActiveAt }
  }

  pushEvent(event: KnownEvent): void {
    const isActivity = !PASSIVE_EVENT_KINDS.has(event.kind)
    // A stored log is read without most of its chunks, and must produce the same active time.
    if (isActivity && event.kind !== 'chunk') this.#activeTime.recordEvent(event, this.wait)
    this.#applyEvent(event)
    if (isActivity) this.lastActiveAt = event.time
  }

  /** From format v2 on, nothing is logged while a response streams in, which can take many minutes. */
  onStreaming(time: number): void {
    this.lastActiveAt = time
    this.#requests.onStreaming()
  }

  /** The request does not affect the agent's context, so it changes neither the wait state nor the cache state. */
  onUnloggedRequest({ id, ...request }: UnloggedRequest): void {
    const compaction = request.purpose === 'compaction' ? this.#compaction : undefined
    const position = compaction && {
      turn: compaction.turn,
      compactionId: compaction.id,
      compactionStart: compaction.start,
    }
    this.#emitModelCall({ ...request, ...position, unloggedId: id, attempt: 1 })
  }

  /** Call before `close`, to leave the request in flight to the session's next tracker. */
  suspendRequest(): void {
    this.state.suspendedStep = this.#requests.suspendRequest()
  }

  /** Continues the request that the previous tracker suspended. Call before the first new event. */
  resumeRequest(): void {
    if (this.state.suspendedStep) this.#requests.resumeRequest(this.state.suspendedStep)
    this.state.suspendedStep = undefined
  }

  /** Call after the session's last event. Ends all open operations as `unobserved`. */
  close(time = this.lastActiveAt): void {
    this.state.skill = this.#skills.current ?? this.state.skill
    this.#endTurn(time, 'unobserved')
    this.#endCompaction(time, 'unobserved')
  }

  /**
   * dsh up to 0.1.5 logs no `turn/end` when a user aborts a request before any response: the agent only becomes idle.
   */
  onAgentIdle(): void {
    if (this.wait?.on === 'harness') this.#endTurn(this.lastActiveAt, 'unobserved')
  }

  #applyEvent(event: KnownEvent): void {
    const { time } = event
    switch (event.kind) {
      case 'chunk':
      case 'attempt':
        this.#requests.onStreamEvent(event)
        break
      case 'turn-start':
        this.#startTurn(event)
        break
      case 'turn-end': {
        const { ending, failure } = event
        if (this.openTurn && this.openTurn.turn !== event.turn) this.#endTurn(time, 'unobserved')
        const errorType =
          ending === 'completed' ? undefined : (failure?.type ?? ERROR_TYPE_BY_END_REASON.get(ending) ?? '_OTHER')
        this.#endTurn(time, errorType, event)
        break
      }
      case 'step-start':
        this.#step = event
        this.#requests.startStep(event)
        break
      case 'step-end':
        this.#requests.endStep(time)
        this.#tools.endStep()
        this.#reportActiveTime()
        if (!this.#isClosingParentTurn) this.#emit({ type: 'step-ended', turn: event.turn, step: event.step })
        break
      case 'request-header':
        this.#requests.route = event.route
        this.state.cacheMisses.prefix = event.prefix
        this.#requests.onRequestPrepared(time)
        this.#setOfferedTools(event.tools && new Set(event.tools))
        break
      case 'request-context':
        this.#contextWindow = event.contextWindow
        break
      case 'prompt-queued':
        if (!this.#step) this.#queuedPrompt = event.content
        if (!this.#step) this.#queuedSender = undefined
        if (event.senderId) this.#queuedSender ??= { id: event.senderId, time }
        break
      case 'prompt':
        if (this.openTurn) this.openTurn.prompt ??= event.content
        this.#queuedSender = undefined
        this.#emit({ type: 'prompted', content: event.content })
        break
      case 'notified':
        if (event.job) this.#emit({ type: 'job-ended', job: event.job })
        this.#emit({ type: 'notified' })
        break
      case 'goal-blocked':
        this.#emit({ type: 'goal-blocked', reason: event.reason })
        break
      case 'model-search':
        this.#tools.onModelSearch()
        break
      case 'job-ended':
        this.#emit({ type: 'job-ended', job: event.job })
        break
      case 'moved':
        this.#lastMoveWasLegacy = event.legacy
        this.#emit({ type: 'moved', directory: event.directory })
        break
      case 'skill-injected':
        this.#skills.onSkillInjected(event, this.#step ?? { turn: 0, step: 0 })
        break
      case 'skill-catalog':
        this.#skills.catalog = new Set(event.entries.map(({ name }) => name))
        this.#emit({ type: 'skills-offered', entries: event.entries, time })
        break
      case 'rated':
        this.#emit({ type: 'rated', rating: event })
        break
      case 'message':
        this.#reply = event.content
        this.#requests.onMessage(event)
        break
      case 'retry':
        this.#requests.onRetry(event)
        this.#emit({
          type: 'retry-scheduled',
          turn: event.turn,
          step: event.step,
          time,
          route: this.route,
          errorType: event.failure.type,
        })
        break
      case 'retry-started':
        this.#requests.onRetryStarted(event)
        break
      case 'tool-call':
      case 'nested-call':
        this.#startCall(event)
        break
      case 'tool-result':
        this.#tools.onResult(event)
        break
      case 'hook-denied':
        this.#tools.markRejected(this.#tools.openCalls.at(-1), 'denied')
        break
      case 'approval-asked':
        this.#startApproval(event)
        break
      case 'approval-decided':
        this.#endApproval(event.id, time, event.outcome)
        break
      case 'compaction-start':
        this.#endCompaction(time, 'unobserved')
        this.#compaction = { id: event.id, turn: this.#step?.turn, start: time }
        break
      case 'compaction-summary':
        this.#onCompactionSummary(event)
        break
      case 'compaction-end':
        if (this.#compaction?.id === event.id) this.#endCompaction(time, event.failed ? 'failed' : 'completed')
        this.#requests.onRequestPrepared(time)
        break
      case 'rewritten':
        this.state.cacheMisses.recordRewrite(event.part)
        break
      case 'child-logged':
        this.#emit({
          type: 'child-logged',
          childId: event.childId,
          external: event.external,
          name: event.name,
          calls: [...this.#tools.openCalls],
        })
        break
      case 'forked':
        this.#isClosingParentTurn = true
        break
      case 'title':
        this.title = truncateText(event.title, MAX_TITLE_LENGTH)
        break
    }
  }

  #startTurn({ turn, time }: EventByKind<'turn-start'>): void {
    const prompt = this.#queuedPrompt
    this.#endTurn(this.lastActiveAt, 'unobserved')
    this.#step = { turn, step: 0 }
    this.openTurn = { turn, start: time, prompt, sender: this.#queuedSender }
    this.#queuedSender = undefined
    this.#emit({ type: 'turn-started', turn: this.openTurn })
  }

  #endTurn(time: number, errorType: TurnErrorType | undefined, event?: EventByKind<'turn-end'>): void {
    for (const id of this.#approvals.keys()) this.#endApproval(id, time, 'unobserved')
    if (this.#compaction?.turn !== undefined) this.#endCompaction(time, 'unobserved')
    this.#requests.endOpenRequest(time, errorType === 'aborted' ? { type: errorType } : event?.failure)
    this.#tools.endOpenCalls(time)
    this.#reportActiveTime()
    const skills = this.#skills.endTurn(time, errorType, event?.failure?.message)
    const turn = this.openTurn
    const reply = this.#reply
    this.openTurn = this.#step = this.#reply = this.#queuedPrompt = undefined
    this.#idleSince = time
    this.#isClosingParentTurn = false
    if (!turn) return
    this.#emit({
      type: 'turn-ended',
      turn: {
        ...turn,
        end: Math.max(turn.start, time),
        ending: event?.ending,
        errorType,
        error: event?.failure,
        reply,
        skills,
      },
    })
  }

  #reportActiveTime(): void {
    const activeTime = this.#activeTime.flushActiveTime()
    if (activeTime) this.#emit({ type: 'worked', ...activeTime })
  }

  /** A log does not record the dsh version that resumed it, so an upgrade is detected from `tools`. */
  #setOfferedTools(tools: Set<string> | undefined): void {
    const isUpgraded = this.#tools.offeredTools?.has(LEGACY_CWD_TOOL) && tools?.has(LEGACY_CWD_TOOL) === false
    if (isUpgraded && this.#lastMoveWasLegacy) this.#emit({ type: 'moved' })
    this.#tools.offeredTools = tools
  }

  #onModelCallEnded(call: ModelCall): void {
    if (call.purpose === undefined) call.cacheMiss = this.state.cacheMisses.detectMiss(call)
    else this.state.cacheMisses.recordSummary(call.usage)
    this.#emitModelCall(call)
  }

  #emitModelCall(call: ModelCall): void {
    const previousSkill = this.state.skill
    const currentSkill =
      call.unloggedId === undefined || call.turn === this.#step?.turn ? this.#skills.current : undefined
    const skill = currentSkill ?? (previousSkill?.turn === call.turn ? previousSkill : undefined)
    // A title is requested for the session's first prompt, whichever skill the turn then loads.
    if (call.purpose !== TITLE_PURPOSE) {
      call.skill = skill?.name
      call.skillVersion = skill?.version
    }
    if (call.usage) {
      Object.assign(call, this.#price(call, call.usage))
      if (call.cacheMiss) call.cacheMiss.cost = computeCacheMissCost(call.cost, call.cacheMiss.tokens, call.usage)
    }
    if (call.usage && call.reply) this.#promptTokens = getPromptTokens(call.usage)
    this.#emit({ type: 'model-call-ended', call })
  }

  #startCall(event: EventByKind<'tool-call'> | EventByKind<'nested-call'>): void {
    const call = this.#tools.startCall(event)
    if (!call) return
    this.#step ??= { turn: call.turn, step: call.step }
    this.#skills.onToolStarted(call)
    this.#emit({ type: 'tool-started', call })
  }

  #startApproval({ id, callId, time }: EventByKind<'approval-asked'>): void {
    const [oldestId] = this.#approvals.keys()
    if (oldestId && this.#approvals.size >= MAX_OPEN_APPROVALS) this.#endApproval(oldestId, time, 'unobserved')
    this.#endApproval(id, time, 'unobserved')
    const call = this.#tools.findOpenCall(callId)
    this.#approvals.set(id, { id, turn: this.#step?.turn, call, start: time })
    this.#tools.startApprovalWait(call, time)
  }

  #endApproval(id: string, time: number, outcome: ApprovalOutcome | 'unobserved'): void {
    const approval = this.#approvals.get(id)
    if (!approval) return
    this.#approvals.delete(id)
    if (outcome === 'cancelled') this.#tools.markRejected(approval.call, 'aborted')
    if (outcome === 'rejected' || outcome === 'unavailable') this.#tools.markRejected(approval.call, 'denied')
    const end = Math.max(approval.start, time)
    this.#tools.endApprovalWait(approval.call, end)
    this.#emit({ type: 'approval-ended', approval, end, outcome })
  }

  #onCompactionSummary({ id, route, usage, time }: EventByKind<'compaction-summary'>): void {
    const start = this.#compaction?.id === id ? this.#compaction.start : undefined
    // The history is smaller now, and its size is not known until the next request.
    this.#promptTokens = undefined
    this.#onModelCallEnded({
      purpose: 'compaction',
      turn: this.#step?.turn,
      compactionId: id,
      attempt: 1,
      start,
      end: Math.max(start ?? time, time),
      route,
      usage,
    })
  }

  #endCompaction(time: number, outcome: 'completed' | 'failed' | 'unobserved'): void {
    const compaction = this.#compaction
    this.#compaction = undefined
    if (!compaction) return
    this.#reportActiveTime()
    this.#emit({ type: 'compaction-ended', compaction, end: Math.max(compaction.start, time), outcome })
  }
}
