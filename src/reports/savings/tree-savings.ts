// Applies the savings rules to each request of one session tree in order, so that no two actions save the same money.

import { floorToQuarterHour } from '../../index/rollup.ts'
import type { SessionIndex } from '../../index/session-index.ts'
import { getOrCreate } from '../../util/maps.ts'
import { iterateAttributedRequests } from '../source-shares.ts'
import {
  type ActionStatistics,
  REQUEST_COLUMNS,
  type ReducedRequest,
  type RequestColumns,
  type SavingRecorder,
  type SavingsRule,
} from './rule.ts'

/** What one action would have saved in one tree. It is stored as JSON, and does not depend on the time zone. */
export interface TreeSaving {
  kind: string
  subject: string
  statistics: ActionStatistics
  /** A decimal integer for each currency. */
  scaledSavings: Record<string, string>
  quarterHours: number[]
}

export const createEmptyStatistics = (): ActionStatistics => ({
  requests: 0,
  sessions: 0,
  tokens: 0,
  baseTokens: 0,
  maxBaseTokens: 0,
  lastRequest: { time: 0 },
})

export function addStatistics(total: ActionStatistics, increment: ActionStatistics): void {
  total.requests += increment.requests
  total.sessions += increment.sessions
  total.tokens += increment.tokens
  total.baseTokens += increment.baseTokens
  total.maxBaseTokens = Math.max(total.maxBaseTokens, increment.maxBaseTokens)
  if (increment.lastRequest.time >= total.lastRequest.time) total.lastRequest = increment.lastRequest
}

class TreeSavingAccumulator {
  readonly #statistics = createEmptyStatistics()
  readonly #scaledSavings = new Map<string, bigint>()
  readonly #quarterHours = new Set<number>()
  #previousRequest: ReducedRequest | undefined

  addSaving(request: ReducedRequest, scaledSaving: number, tokens: number, baseTokens: number): void {
    const { currency, time, provider, contextWindow, requestedModel: model = request.model } = request
    if (currency) this.#scaledSavings.set(currency, (this.#scaledSavings.get(currency) ?? 0n) + BigInt(scaledSaving))
    this.#quarterHours.add(floorToQuarterHour(time))
    addStatistics(this.#statistics, {
      requests: Number(request !== this.#previousRequest),
      sessions: Number(this.#previousRequest === undefined),
      tokens,
      baseTokens,
      maxBaseTokens: baseTokens,
      lastRequest: { time, provider, model, contextWindow },
    })
    this.#previousRequest = request
  }

  get totals(): Omit<TreeSaving, 'kind' | 'subject'> {
    const scaledSavings = Array.from(this.#scaledSavings, ([currency, amount]) => [currency, String(amount)])
    return {
      statistics: this.#statistics,
      scaledSavings: Object.fromEntries(scaledSavings),
      quarterHours: [...this.#quarterHours],
    }
  }
}

/** Returns the savings in the requests of `tree` that are in the selected range. */
export function computeTreeSavings(index: SessionIndex, tree: number, rules: readonly SavingsRule[]): TreeSaving[] {
  let request: ReducedRequest
  const recorders = rules.map((rule) => {
    const accumulators = new Map<string, TreeSavingAccumulator>()
    const recordSaving: SavingRecorder = (subject, scaledSaving, tokens, baseTokens = tokens) => {
      const saving = Math.min(Math.round(scaledSaving), request.remainingCost)
      request.remainingCost -= Math.max(0, saving)
      const accumulator = getOrCreate(accumulators, subject, () => new TreeSavingAccumulator())
      accumulator.addSaving(request, saving, tokens, baseTokens)
    }
    return { rule, accumulators, recordSaving }
  })
  for (const row of iterateAttributedRequests<RequestColumns>(index, tree, REQUEST_COLUMNS)) {
    request = Object.assign(row, { remainingCost: row.cost ?? 0, removedTokens: 0, removedUncachedTokens: 0 })
    for (const { rule, recordSaving } of recorders) rule.onRequest(request, recordSaving)
  }
  return recorders.flatMap(({ rule: { kind }, accumulators }) =>
    Array.from(accumulators, ([subject, { totals }]) => ({ kind, subject, ...totals })),
  )
}
