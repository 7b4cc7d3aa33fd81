// Collects the times and the spans of each turn, and attributes every cost of the tree to a turn.

import { getTextHead } from '../../dsh/content.ts'
import { getCostSortKey, Money } from '../../pricing/money.ts'
import type { SessionListener, TrackedSession } from '../../session/pipeline.ts'
import { createTurnTimeListener, type TurnTimes } from '../../session/turn-times.ts'
import type { EndedTurn } from '../../session/types.ts'
import { formatIsoTime } from '../../util/format.ts'
import { getOrCreate } from '../../util/maps.ts'
import { truncateText } from '../../util/text.ts'
import { UsageError } from '../../util/usage-error.ts'
import { getTurnEndReason } from '../turn-end-reason.ts'
import { MAX_NAME_LENGTH } from './rows.ts'
import {
  describeRequestSpan,
  describeToolSpan,
  getSpanDuration,
  getSpanRunTime,
  type Span,
  toTurnError,
} from './spans.ts'
import type { ReportedSpan, TurnReport } from './turn-types.ts'

export interface SpanSelection {
  /** Report this turn's spans, and rank only its calls. */
  turn?: number
  /** Without `turn`, report the spans of all turns. */
  hasTimeline?: boolean
}

const MAX_TURNS = 10_000
const MAX_RANKED_CALLS = 5

/** Parses the value of `--turn`, or of its equivalent inside dsh. */
export function parseTurnNumber(value: unknown): number {
  if (!/^\d{1,9}$/.test(String(value))) throw new UsageError(`turn must be a number such as 3, not "${value}"`)
  return Number(value)
}

/** Inserts `span` into `ranking`, which holds the spans with the highest positive scores in descending order. */
function rankSpan(ranking: Span[], span: Span, getScore: (span: Span) => number): void {
  const score = getScore(span)
  if (score <= 0) return
  ranking.splice(ranking.findLastIndex((other) => getScore(other) >= score) + 1, 0, span)
  if (ranking.length > MAX_RANKED_CALLS) ranking.pop()
}

const getSpanCostSortKey = ({ cost }: Span) => (cost ? getCostSortKey({ [cost.currency]: cost.amount }) : 0)

function toReportedSpan(span: Span): ReportedSpan {
  const { start, end, cost, isCall, ...fields } = span
  return {
    ...fields,
    startedAt: formatIsoTime(start),
    durationMs: start === undefined ? undefined : getSpanDuration(span),
    cost: cost && new Money().add(cost).amounts,
  }
}

const createTurnCosts = () => ({
  cost: new Money(),
  subagentCost: new Money(),
  unpricedTokens: 0,
  hasUnpricedSearch: false,
})

function summarizeTurn(endedTurn: EndedTurn, times: TurnTimes) {
  const { turn, start, end, error, prompt = [] } = endedTurn
  const { modelMs, toolMs, retryMs, approvalMs, ...otherTimes } = times
  return {
    row: { turn, durationMs: end - start, modelMs, toolMs, retryMs, approvalMs },
    error: error && toTurnError(error),
    details: {
      turn,
      startedAt: new Date(start).toISOString(),
      ending: getTurnEndReason(endedTurn).ending,
      prompt: truncateText(getTextHead(prompt, MAX_NAME_LENGTH + 1), MAX_NAME_LENGTH) || undefined,
      ...otherTimes,
    },
  }
}

/** Collects the turns of one root session. */
export class TurnCollector {
  overflowed = false
  readonly #rootId: string
  readonly #selection: SpanSelection
  readonly #turns: ReturnType<typeof summarizeTurn>[] = []
  /** The key `undefined` holds what belongs to no turn. */
  readonly #costsByTurn = new Map<number | undefined, ReturnType<typeof createTurnCosts>>()
  readonly #slowestCalls: Span[] = []
  readonly #costliestCalls: Span[] = []
  readonly #selectedSpans: Span[] = []

  /** `earlierCost` is the cost of the report's earlier sessions. */
  constructor(rootId: string, selection: SpanSelection, earlierCost: Money) {
    this.#rootId = rootId
    this.#selection = selection
    this.#getCosts(undefined).cost.addAll(earlierCost)
  }

  /** `session` is the root session or one of its subagents. */
  createListener({ info, linker }: TrackedSession): Required<SessionListener>['onActivity'] {
    const subagentId = info.id === this.#rootId ? undefined : info.id
    const getRootTurn = (ownTurn: number | undefined) =>
      subagentId === undefined
        ? ownTurn
        : linker.listAncestorTurns().findLast(({ session }) => session.id === this.#rootId)?.turn
    const addSpan = (span: Span) => this.#addSpan(Object.assign(span, { turn: getRootTurn(span.turn), subagentId }))
    return createTurnTimeListener({
      onRequestSpan: (span, call) => {
        addSpan(describeRequestSpan(span, call))
        if (call.unpricedTokens) this.#getCosts(getRootTurn(call.turn)).unpricedTokens += call.unpricedTokens
      },
      onToolSpan: (span, call) => {
        addSpan(describeToolSpan(span, call))
        if (call.search && !call.search.cost) this.#getCosts(getRootTurn(call.turn)).hasUnpricedSearch = true
      },
      onWaitSpan: addSpan,
      onTurnEnded: (turn, times, gaps) => {
        if (subagentId !== undefined) return
        for (const gap of gaps) this.#addSpan(gap)
        if (this.#turns.length < MAX_TURNS || turn.turn === this.#selection.turn)
          this.#turns.push(summarizeTurn(turn, times))
        else this.overflowed = true
      },
    })
  }

  /** Throws if the selected turn does not exist. */
  buildReport(): TurnReport {
    const { turn: selectedTurn, hasTimeline } = this.#selection
    if (selectedTurn !== undefined) this.#assertTurnExists(selectedTurn)
    // An entry is removed when it is used, so that a turn number that occurs twice is not charged twice.
    const remainingCosts = new Map(this.#costsByTurn)
    const entries = this.#turns.map(({ row, error, details }) => {
      const { cost, subagentCost, unpricedTokens, hasUnpricedSearch } =
        remainingCosts.get(row.turn) ?? createTurnCosts()
      remainingCosts.delete(row.turn)
      return {
        row: { ...row, cost: cost.amounts, error },
        details: {
          ...details,
          subagentCost: subagentCost.amounts,
          unpricedTokens,
          ...(hasUnpricedSearch && { hasUnpricedSearch }),
        },
      }
    })
    const spans = this.#selectedSpans.sort((a, b) => (a.start ?? a.end) - (b.start ?? b.end) || b.end - a.end)
    return {
      turns: entries.map(({ row }) => row),
      turnDetails: entries.map(({ details }) => details),
      costOutsideTurns: remainingCosts.values().reduce((sum, { cost }) => sum.addAll(cost), new Money()).amounts,
      slowestCalls: this.#slowestCalls.map(toReportedSpan),
      costliestCalls: this.#costliestCalls.map(toReportedSpan),
      selectedTurn,
      spans: selectedTurn !== undefined || hasTimeline ? spans.map(toReportedSpan) : undefined,
    }
  }

  #assertTurnExists(turn: number): void {
    const numbers = this.#turns.map(({ row }) => row.turn)
    if (numbers.includes(turn)) return
    const range =
      numbers.length > 1 ? `its turns are ${numbers[0]} to ${numbers.at(-1)}` : `its only turn is ${numbers[0]}`
    throw new UsageError(`the session has no turn ${turn}; ${numbers.length > 0 ? range : 'it has no turns'}`)
  }

  #getCosts(turn: number | undefined) {
    return getOrCreate(this.#costsByTurn, turn, createTurnCosts)
  }

  #addSpan(span: Span): void {
    const costs = this.#getCosts(span.turn)
    costs.cost.add(span.cost)
    if (span.subagentId !== undefined) costs.subagentCost.add(span.cost)
    const { turn, hasTimeline } = this.#selection
    if (turn !== undefined && span.turn !== turn) return
    // Without `turn`, only a live session has this time, and its report must equal that of the stored log.
    if (turn === undefined) span.firstOutputMs = undefined
    if (turn !== undefined || hasTimeline) this.#selectedSpans.push(span)
    if (!span.isCall) return
    rankSpan(this.#slowestCalls, span, getSpanRunTime)
    rankSpan(this.#costliestCalls, span, getSpanCostSortKey)
  }
}
