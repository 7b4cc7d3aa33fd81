// Types of the fields of the JSON audit report that explain each turn.

import type { CurrencyAmounts } from '../../pricing/money.ts'
import type { SpanKind, TurnTimes } from '../../session/turn-times.ts'

export interface TurnError {
  type: string
  /** The HTTP status. */
  status?: number
  message?: string
  requestId?: string
}

export interface TurnRow extends Pick<TurnTimes, 'modelMs' | 'toolMs' | 'retryMs' | 'approvalMs'> {
  turn: number
  durationMs: number
  /** Includes the subagents that the turn started or messaged. */
  cost: CurrencyAmounts
  error?: TurnError
}

export interface TurnDetails extends Omit<TurnTimes, keyof TurnRow> {
  turn: number
  startedAt: string
  /** dsh's end reason, or `open`. */
  ending?: string
  /** The start of the first prompt. */
  prompt?: string
  /** The part of the turn's `cost` that its subagents spent. */
  subagentCost: CurrencyAmounts
  /** If above 0, `cost` is a lower bound. */
  unpricedTokens: number
  /** Set if the cost excludes the fee of a search. */
  hasUnpricedSearch?: boolean
}

/** A model request, a tool call or a wait. */
export interface ReportedSpan {
  kind: SpanKind
  /** The model or the tool; or `backoff`, `approval`, `compaction` or `harness`. */
  name: string
  /** The audited session's turn, also for a subagent's span. */
  turn?: number
  /** The step of the session that made the call. */
  step?: number
  subagentId?: string
  startedAt?: string
  /** Includes `approvalMs`. */
  durationMs?: number
  approvalMs?: number
  cost?: CurrencyAmounts
  /** The command or the arguments of a tool call, truncated. */
  summary?: string
  /** Set for a call inside `run_code`. */
  nested?: true
  /** Set for a request outside the agent loop. */
  purpose?: string
  /** Includes `cacheReadTokens`. */
  promptTokens?: number
  cacheReadTokens?: number
  outputTokens?: number
  /** Set only if a turn is selected. */
  firstOutputMs?: number
  cacheMissCause?: string
  /** The result of an approval or a compaction. */
  outcome?: string
  error?: TurnError
}

export interface TurnReport {
  turns: TurnRow[]
  /** One entry for each entry of `turns`, at the same index. */
  turnDetails: TurnDetails[]
  /** `total.cost` minus the costs in `turns`. */
  costOutsideTurns: CurrencyAmounts
  slowestCalls: ReportedSpan[]
  costliestCalls: ReportedSpan[]
  /** The spans of the selected turn, or of all turns for a timeline, sorted by start time. Absent otherwise. */
  spans?: ReportedSpan[]
  selectedTurn?: number
}
