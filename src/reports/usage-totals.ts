// Request, token and cost totals, shared by all reports.

import { type CurrencyAmounts, Money } from '../pricing/money.ts'
import type { PriceListName, RequestCost } from '../pricing/types.ts'
import type { Activity, BilledSearch, ModelCall } from '../session/types.ts'
import { formatCount } from '../util/format.ts'

const createEmptyUsageCounts = () => ({
  requests: 0,
  /** Excludes cached input. */
  inputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  outputTokens: 0,
  unpricedTokens: 0,
})

/** The queries whose fees are not part of `cost`. A count is absent if it is 0. */
export interface SearchCounts {
  unpricedSearches?: number
  /** The queries of failed calls. `estimatedCost` includes their fees, which are an upper bound. */
  failedSearches?: number
}

type UsageCounts = ReturnType<typeof createEmptyUsageCounts> & SearchCounts

export interface UsageTotals extends UsageCounts {
  cost: CurrencyAmounts
  /** The vendors' list price of unpriced tokens, which is not part of `cost`. Absent if there is no estimate. */
  estimatedCost?: CurrencyAmounts
}

const USAGE_COUNT_KEYS = [
  ...Object.keys(createEmptyUsageCounts()),
  'unpricedSearches',
  'failedSearches',
] as (keyof UsageCounts)[]

/** Returns whether `cost` excludes some of the usage. */
export const isCostLowerBound = ({ unpricedTokens, unpricedSearches, failedSearches }: Partial<UsageCounts>) =>
  Boolean(unpricedTokens || unpricedSearches || failedSearches)

export const formatSearchNotes = ({ unpricedSearches, failedSearches }: SearchCounts): string[] => [
  ...(unpricedSearches
    ? [
        `There is no price for ${formatCount(unpricedSearches, 'search request')}; set "searches" in "prices" for the provider that \`usage --by model\` lists.`,
      ]
    : []),
  ...(failedSearches
    ? [
        `The estimate includes ${formatCount(failedSearches, 'search request')} of failed calls, which may have been billed.`,
      ]
    : []),
]

export const sumPromptTokens = (totals: UsageTotals) =>
  totals.inputTokens + totals.cacheReadTokens + totals.cacheWriteTokens
export const sumTokens = (totals: UsageTotals) => sumPromptTokens(totals) + totals.outputTokens

export class UsageAccumulator {
  readonly counts: UsageCounts = createEmptyUsageCounts()
  readonly cost = new Money()
  readonly estimatedCost = new Money()
  readonly priceLists = new Set<PriceListName>()

  /** A failed request is also counted, although it has no usage. */
  add({ usage, cost, estimatedCost, unpricedTokens = 0 }: ModelCall): void {
    const { counts } = this
    counts.requests++
    if (!usage) return
    counts.inputTokens += usage.input
    counts.cacheReadTokens += usage.cacheRead ?? 0
    counts.cacheWriteTokens += usage.cacheWrite ?? 0
    counts.outputTokens += usage.output
    counts.unpricedTokens += unpricedTokens
    this.estimatedCost.add(estimatedCost)
    this.addCost(cost)
  }

  /** Adds the cost of a model request or a search, if `activity` ends one. */
  onActivity(activity: Activity): void {
    if (activity.type === 'model-call-ended') this.add(activity.call)
    else if (activity.type === 'tool-ended' && activity.call.search) this.addSearch(activity.call.search)
  }

  addSearch({ requestCount, cost, estimatedCost }: BilledSearch): void {
    this.addCost(cost)
    this.estimatedCost.add(estimatedCost)
    if (!cost) this.addCounts({ [estimatedCost ? 'failedSearches' : 'unpricedSearches']: requestCount })
  }

  addCost(cost: RequestCost | undefined): void {
    this.cost.add(cost)
    if (cost) this.priceLists.add(cost.price.list)
  }

  addCounts(increments: Partial<UsageCounts>): void {
    for (const key of USAGE_COUNT_KEYS)
      if (increments[key]) this.counts[key] = (this.counts[key] ?? 0) + increments[key]
  }

  get totals(): UsageTotals {
    const estimatedCost = this.estimatedCost.amounts
    return { ...this.counts, cost: this.cost.amounts, ...(Object.keys(estimatedCost).length > 0 && { estimatedCost }) }
  }
}
