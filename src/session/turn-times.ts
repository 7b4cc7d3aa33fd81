// Converts the activities of one session into spans, which are its model requests, tool calls and waits, and splits the
// wall time of each turn among them.

import { getToolTraits } from '../dsh/tools.ts'
import type { Activity, EndedToolCall, EndedTurn, ModelCall } from './types.ts'

/**
 * What an agent can wait for. Time in which spans of several kinds overlap counts for the first one in this list.
 * `harness` is the time without any other span.
 */
export const SPAN_KINDS = ['approval', 'compaction', 'answer', 'subagent', 'tool', 'retry', 'model', 'harness'] as const
export type SpanKind = (typeof SPAN_KINDS)[number]

/** Disjoint parts of a turn's wall time. They add up to its `durationMs`. */
export type TurnTimes = Record<`${SpanKind}Ms`, number>

export interface TimeSpan {
  kind: SpanKind
  /** The name of a request or a tool call is not truncated. */
  name: string
  turn?: number
  step?: number
  /** Undefined if the log does not show when a request was sent. */
  start: number | undefined
  end: number
  outcome?: string
}

export interface TurnTimeCallbacks {
  /** The `kind` of a request's span can change to `retry` after this call. */
  onRequestSpan?(span: TimeSpan, call: ModelCall): void
  onToolSpan?(span: TimeSpan, call: EndedToolCall): void
  onWaitSpan?(span: TimeSpan): void
  onTurnEnded(turn: EndedTurn, times: TurnTimes, gaps: TimeSpan[]): void
}

/** A shorter gap between spans counts in `harnessMs`, but is not listed as a span. */
const MIN_GAP_MS = 250

/**
 * Assigns each millisecond of `turn` to the first of `SPAN_KINDS` that has a span at that time. `gaps` are the
 * intervals without any span.
 */
function splitWallTime({ turn, start, end }: EndedTurn, spans: readonly TimeSpan[]) {
  const edges = [{ time: end, priority: 0, change: 0 }]
  for (const span of spans) {
    const priority = SPAN_KINDS.indexOf(span.kind)
    edges.push({ time: span.start ?? span.end, priority, change: 1 }, { time: span.end, priority, change: -1 })
  }
  const totals = SPAN_KINDS.map(() => 0)
  const openCounts = SPAN_KINDS.map((kind) => Number(kind === 'harness'))
  const gaps: TimeSpan[] = []
  let cursor = start
  for (const edge of edges.sort((a, b) => a.time - b.time)) {
    const elapsedMs = Math.max(0, Math.min(edge.time, end) - cursor)
    const priority = openCounts.findIndex(Boolean)
    totals[priority] = Number(totals[priority]) + elapsedMs
    if (SPAN_KINDS[priority] === 'harness' && elapsedMs >= MIN_GAP_MS)
      gaps.push({ kind: 'harness', name: 'harness', turn, start: cursor, end: cursor + elapsedMs })
    cursor += elapsedMs
    openCounts[edge.priority] = Number(openCounts[edge.priority]) + edge.change
  }
  const times = Object.fromEntries(SPAN_KINDS.map((kind, priority) => [`${kind}Ms`, totals[priority]])) as TurnTimes
  return { times, gaps }
}

/** Returns the activity listener of one session. */
export function createTurnTimeListener(callbacks: TurnTimeCallbacks): (activity: Activity) => void {
  /** The calls that started a subagent. A profile can rename the tool that does so. */
  const delegatingCalls = new WeakSet<object>()
  let turnSpans: TimeSpan[] = []
  let lastRequest: TimeSpan | undefined
  let isRetryScheduled = false

  function addWait(span: TimeSpan): void {
    turnSpans.push(span)
    callbacks.onWaitSpan?.(span)
  }

  function endBackoff(time: number): void {
    if (!lastRequest) return
    const { turn, step, end: start } = lastRequest
    lastRequest.kind = 'retry'
    if (isRetryScheduled) addWait({ kind: 'retry', name: 'backoff', turn, step, start, end: Math.max(start, time) })
  }

  function addRequest(call: ModelCall): void {
    const { turn, step, start, end, purpose } = call
    const name = call.servedModel ?? call.route.model ?? 'model'
    const span: TimeSpan = { kind: purpose === 'compaction' ? 'compaction' : 'model', name, turn, step, start, end }
    if (purpose === undefined) {
      if (call.attempt > 1) endBackoff(start ?? end)
      lastRequest = span
      isRetryScheduled = false
    }
    // The agent does not wait for an unlogged request, so that is no part of the turn's time.
    if (call.unloggedId === undefined) turnSpans.push(span)
    callbacks.onRequestSpan?.(span, call)
  }

  function addToolCall(call: EndedToolCall): void {
    const { name, turn, step, start, end } = call
    const kind = getToolTraits(name).waitsOn ?? (delegatingCalls.has(call) ? 'subagent' : 'tool')
    const span: TimeSpan = { kind, name, turn, step, start, end }
    turnSpans.push(span)
    callbacks.onToolSpan?.(span, call)
  }

  function endTurn(turn: EndedTurn): void {
    if (isRetryScheduled) endBackoff(turn.end)
    const { times, gaps } = splitWallTime(turn, turnSpans)
    turnSpans = []
    lastRequest = undefined
    isRetryScheduled = false
    callbacks.onTurnEnded(turn, times, gaps)
  }

  return (activity) => {
    switch (activity.type) {
      case 'model-call-ended':
        return addRequest(activity.call)
      case 'retry-scheduled':
        isRetryScheduled = true
        return
      case 'turn-ended':
        return endTurn(activity.turn)
      case 'child-logged':
        if (activity.calls.length === 1) for (const call of activity.calls) delegatingCalls.add(call)
        return
      case 'tool-ended':
        return addToolCall(activity.call)
      case 'approval-ended': {
        const { approval, end, outcome } = activity
        const { turn, call, start } = approval
        return addWait({ kind: 'approval', name: 'approval', turn, step: call?.step, start, end, outcome })
      }
      case 'compaction-ended': {
        const { compaction, end, outcome } = activity
        const { turn, start } = compaction
        return addWait({ kind: 'compaction', name: 'compaction', turn, start, end, outcome })
      }
    }
  }
}
