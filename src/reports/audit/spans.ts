// The details that the audit report adds to the spans of model requests and tool calls.

import { MAX_TOOL_NAME_LENGTH, summarizeCall } from '../../audit/classify-call.ts'
import type { ModelFailure } from '../../dsh/events.ts'
import { getPromptTokens } from '../../dsh/stream.ts'
import type { RequestCost } from '../../pricing/types.ts'
import type { TimeSpan } from '../../session/turn-times.ts'
import type { EndedToolCall, ModelCall } from '../../session/types.ts'
import { truncateText } from '../../util/text.ts'
import { MAX_ERROR_LENGTH, MAX_NAME_LENGTH } from './rows.ts'
import type { ReportedSpan, TurnError } from './turn-types.ts'

export interface Span extends Omit<ReportedSpan, 'startedAt' | 'durationMs' | 'cost'> {
  /** Undefined if the log does not show when a request was sent. */
  start: number | undefined
  end: number
  cost?: RequestCost
  /** A model request or a tool call, as opposed to a wait. */
  isCall?: boolean
}

export const getSpanDuration = ({ start, end }: Span) => end - (start ?? end)

/** Returns the duration without the waits for approval. */
export const getSpanRunTime = (span: Span) => Math.max(0, getSpanDuration(span) - (span.approvalMs ?? 0))

export const toTurnError = ({ type, status, message, requestId }: ModelFailure): TurnError => ({
  type,
  status,
  message: message && truncateText(message, MAX_ERROR_LENGTH),
  requestId: requestId && truncateText(requestId, MAX_NAME_LENGTH),
})

/** Adds the details of `call` to its `span`, and returns that. */
export function describeRequestSpan(span: TimeSpan, call: ModelCall): Span {
  const { start, firstOutputAt, usage, errorType: type, purpose } = call
  return Object.assign(span, {
    name: truncateText(span.name, MAX_TOOL_NAME_LENGTH),
    cost: call.cost,
    purpose: purpose && truncateText(purpose, MAX_NAME_LENGTH),
    promptTokens: usage && getPromptTokens(usage),
    cacheReadTokens: usage?.cacheRead,
    outputTokens: usage?.output,
    firstOutputMs: start === undefined || firstOutputAt === undefined ? undefined : firstOutputAt - start,
    cacheMissCause: call.cacheMiss?.cause,
    error: type && toTurnError({ type, status: call.status, message: call.errorMessage, requestId: call.requestId }),
    isCall: true,
  })
}

/** Adds the details of `call` to its `span`, and returns that. */
export const describeToolSpan = (span: TimeSpan, call: EndedToolCall): Span =>
  Object.assign(span, {
    name: truncateText(span.name, MAX_TOOL_NAME_LENGTH),
    cost: call.search?.cost,
    summary: summarizeCall(call),
    approvalMs: call.approvalMs,
    nested: call.parent && (true as const),
    error: call.errorType && { type: call.errorType },
    isCall: true,
  })
