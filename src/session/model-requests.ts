// Turns a step's chunks, attempts and retries into one `ModelCall` for each request.

import type { EventByKind, ModelFailure, ModelRoute, StepRef, StreamInfo } from '../dsh/events.ts'
import { mergeStreamInfo } from '../dsh/stream.ts'
import type { ModelCall, WaitState } from './types.ts'

export interface StepState extends StepRef {
  attempts: number
  /** dsh logs nothing when it sends a request, so the request is timed from the last event before it. */
  sentAt?: number
  /** The in-flight request. */
  facts?: StreamInfo
  /** Set during the backoff before a retry. */
  retryingSince?: number
  /** When the in-flight request was logged without a finish. If the turn ends next, its end reason is the cause. */
  interruptedAt?: number
  /** The time of the step's latest response event. */
  lastEventAt?: number
  endedAt?: number
}

export class ModelRequestTracker {
  route: ModelRoute = {}
  #step: StepState | undefined
  readonly #onCallEnded: (call: ModelCall) => void

  constructor(onCallEnded: (call: ModelCall) => void) {
    this.#onCallEnded = onCallEnded
  }

  get wait(): WaitState | undefined {
    const step = this.#step
    if (!step || step.endedAt !== undefined) return undefined
    if (step.retryingSince !== undefined) return { on: 'retry', since: step.retryingSince }
    return step.facts && step.sentAt !== undefined ? { on: 'model', since: step.sentAt } : undefined
  }

  startStep({ turn, step, time }: EventByKind<'step-start'>): void {
    this.endOpenRequest(time)
    this.#step = { turn, step, attempts: 0, sentAt: time, facts: {} }
  }

  /** Call when an event that precedes the request, such as its header, is logged. Moves `sentAt` to `time`. */
  onRequestPrepared(time: number): void {
    const step = this.#step
    if (step?.sentAt !== undefined && step.facts?.firstOutputAt === undefined) step.sentAt = time
  }

  onStreamEvent(event: EventByKind<'chunk'> | EventByKind<'attempt'>): void {
    const step = this.#openRequest(event)
    const { failure, finishReason } = event.streamInfo
    mergeStreamInfo(step.facts, event.streamInfo)
    // dsh can discard an attempt that did not fail, such as a reply that reached a lowered output limit.
    if (failure || (event.kind === 'attempt' && finishReason)) this.#endRequest(step, event.time, failure)
    else if (event.kind === 'attempt') step.interruptedAt = event.time
  }

  onMessage(event: EventByKind<'message'>): void {
    // If a user aborts just after a request has failed, dsh logs a message for that request. It must not count twice.
    const isAlreadyReported =
      event.interrupted && this.#step?.retryingSince !== undefined && !event.streamInfo.firstOutputAt
    const step = this.#openRequest(event)
    if (isAlreadyReported) step.sentAt = undefined
    else mergeStreamInfo(step.facts, event.streamInfo)
    this.route = {
      ...this.route,
      provider: event.route.provider ?? this.route.provider,
      model: event.route.model ?? this.route.model,
    }
    this.#endRequest(step, event.time, event.interrupted ? { type: 'aborted' } : undefined, event)
  }

  onRetry(event: EventByKind<'retry'>): void {
    const step = this.#step
    if (step?.facts) this.#endRequest(step, event.time, event.failure)
  }

  onRetryStarted(event: EventByKind<'retry-started'>): void {
    this.#openRequest(event).sentAt = event.time
  }

  /**
   * After a context overflow, dsh resends the request without logging a retry, so the retry is detected from its
   * stream.
   */
  onStreaming(): void {
    const step = this.#step
    if (step?.retryingSince === undefined) return
    step.retryingSince = undefined
    step.facts = {}
  }

  endStep(time: number): void {
    if (this.#step) this.#step.endedAt ??= time
  }

  /** Removes and returns the step whose request is in flight, if any, without ending the request. */
  suspendRequest(): StepState | undefined {
    const step = this.#step
    if (this.wait?.on !== 'model') return undefined
    this.#step = undefined
    return step
  }

  resumeRequest(step: StepState): void {
    this.#step = step
  }

  /** Ends a request that has no end event. */
  endOpenRequest(time: number, failure: ModelFailure = { type: 'unobserved' }): void {
    const step = this.#step
    if (step?.facts && (step.sentAt !== undefined || step.facts.usage))
      this.#endRequest(step, step.endedAt ?? time, failure)
    this.#step = undefined
  }

  #openRequest(event: StepRef & { time: number }): StepState & { facts: StreamInfo } {
    // If the log lacks the end of the previous step, its request ends with its own last event.
    if (this.#step?.turn !== event.turn || this.#step.step !== event.step)
      this.endOpenRequest(this.#step?.lastEventAt ?? this.#step?.sentAt ?? event.time)
    this.#step ??= { turn: event.turn, step: event.step, attempts: 0 }
    this.#step.lastEventAt = event.time
    const { interruptedAt } = this.#step
    if (interruptedAt !== undefined) this.#endRequest(this.#step, interruptedAt, { type: 'unobserved' })
    this.#step.retryingSince = undefined
    this.#step.facts ??= {}
    return this.#step as StepState & { facts: StreamInfo }
  }

  #endRequest(step: StepState, time: number, failure: ModelFailure | undefined, reply?: EventByKind<'message'>): void {
    const { sentAt: start, facts = {} } = step
    const end = Math.max(start ?? time, time)
    const { firstOutputAt } = facts
    step.facts = step.interruptedAt = undefined
    step.sentAt = end
    if (!reply) step.retryingSince = end
    this.#onCallEnded({
      turn: step.turn,
      step: step.step,
      attempt: ++step.attempts,
      start,
      end,
      firstOutputAt:
        start === undefined || firstOutputAt === undefined ? undefined : Math.min(Math.max(start, firstOutputAt), end),
      route: this.route,
      servedModel: reply?.servedModel,
      usage: facts.usage,
      finishReason: facts.finishReason,
      errorType: failure?.type,
      status: failure?.status,
      requestId: facts.requestId ?? failure?.requestId,
      errorMessage: failure?.message,
      reply: reply?.content,
      messageId: reply?.id,
    })
  }
}
