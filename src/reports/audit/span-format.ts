// The labels of spans, shared by the tables and the timelines.

import type { SpanKind } from '../../session/turn-times.ts'
import { formatCompactNumber, formatDuration } from '../../util/format.ts'
import type { ReportedSpan, TurnError } from './turn-types.ts'

/** In display order. */
export const TIME_LABELS: Record<SpanKind, string> = {
  model: 'Model',
  tool: 'Tools',
  subagent: 'Subagents',
  retry: 'Retries',
  approval: 'Approval',
  answer: 'Questions',
  compaction: 'Compaction',
  harness: 'Harness',
}

export const TIME_KINDS = Object.keys(TIME_LABELS) as SpanKind[]

const ERROR_LABELS = new Map([
  ['_OTHER', 'failed'],
  ['unobserved', 'no result'],
])

export const formatErrorType = ({ type, status }: TurnError) =>
  `${ERROR_LABELS.get(type) ?? type}${status === undefined ? '' : ` (HTTP ${status})`}`

export const formatErrorDetails = ({ message, requestId }: TurnError) =>
  [requestId && `request id ${requestId}`, message].filter(Boolean).join(': ')

export function formatSpanResult({ error, outcome = '', kind, promptTokens }: ReportedSpan): string {
  if (error) return formatErrorType(error)
  return kind === 'retry' && promptTokens !== undefined ? 'discarded' : (ERROR_LABELS.get(outcome) ?? outcome)
}

function formatRequestDetails(span: ReportedSpan): string {
  const { purpose, promptTokens, cacheReadTokens = 0, outputTokens = 0, firstOutputMs, cacheMissCause, error } = span
  return [
    purpose,
    promptTokens &&
      `${formatCompactNumber(promptTokens)} in (${Math.floor((cacheReadTokens * 100) / promptTokens)}% cached), ${formatCompactNumber(outputTokens)} out`,
    cacheMissCause && `cache miss (${cacheMissCause})`,
    firstOutputMs && `first output at ${formatDuration(firstOutputMs)}`,
    error && formatErrorDetails(error),
  ]
    .filter(Boolean)
    .join(', ')
}

/** Returns the name of the span, followed by a tool call's summary or a request's details. */
export function describeSpan(span: ReportedSpan): string {
  if (span.kind === 'harness') return 'harness: dsh and its plugins, between calls'
  const details = span.summary ?? formatRequestDetails(span)
  return details ? `${span.name}: ${details}` : span.name
}

export const formatSpanDuration = ({ durationMs }: Pick<ReportedSpan, 'durationMs'>) =>
  durationMs === undefined ? '' : formatDuration(durationMs)
