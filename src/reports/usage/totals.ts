// Aggregates groups of index rows into the totals of one row and of the entire report.

import { addMoneySum } from '../../index/sql.ts'
import { type CurrencyAmounts, Money } from '../../pricing/money.ts'
import {
  addProductivityCounts,
  createEmptyProductivityCounts,
  type ProductivityCounts,
} from '../../productivity/index.ts'
import { CACHE_MISS_CAUSES, type CacheMissCause } from '../../session/cache-misses.ts'
import { getOrCreate } from '../../util/maps.ts'
import { createReportMetadata, type ReportMetadata } from '../metadata.ts'
import { createEmptyMcpRow, type McpRow, type ReportedProductivity, sortServersByCallCount } from '../productivity.ts'
import { addRequestSums, type RequestSums } from '../request-sums.ts'
import { UsageAccumulator, type UsageTotals } from '../usage-totals.ts'

/** The amounts are results of `sumMoney`. */
export interface RequestGroup extends RequestSums {
  offPeakSaving?: string
  unpricedModel?: string
  missCause?: CacheMissCause
  missTokens: number
  missCost?: string
  hasUnreadRequests: number
}

export interface ProductivityGroup extends ProductivityCounts {
  count: number
  mcpServer?: string
  mcpFailed: number
  mcpMs: number
}

export interface UsageRowTotals extends UsageTotals {
  output: ReportedProductivity
}

export interface CacheMissRow {
  cause: CacheMissCause
  requests: number
  tokens: number
  cost: CurrencyAmounts
}

export interface UsageReportTotal extends UsageRowTotals, ReportMetadata {
  offPeakSaving: CurrencyAmounts
  cacheMisses: CacheMissRow[]
  mcpServers: McpRow[]
  unpricedModels: string[]
  /** The number of logs that are included although they have been deleted. */
  deletedSessions?: number
}

export class UsageRowAccumulator {
  readonly usageAccumulator = new UsageAccumulator()
  readonly #productivity: ReportedProductivity = createEmptyProductivityCounts()

  addRequests(group: RequestGroup): void {
    addRequestSums(this.usageAccumulator, group)
    if (group.hasUnreadRequests) this.#productivity.isLowerBound = true
  }

  addProductivity(group: ProductivityGroup): void {
    addProductivityCounts(this.#productivity, group)
  }

  get totals(): UsageRowTotals {
    return { ...this.usageAccumulator.totals, output: this.#productivity }
  }
}

export class UsageReportAccumulator extends UsageRowAccumulator {
  readonly #offPeakSaving = new Money()
  readonly #cacheMisses = CACHE_MISS_CAUSES.map((cause) => ({ cause, requests: 0, tokens: 0, cost: new Money() }))
  readonly #mcpServers = new Map<string, McpRow>()
  readonly #unpricedModels = new Set<string>()

  override addRequests(group: RequestGroup): void {
    super.addRequests(group)
    if (group.unpricedModel !== undefined) this.#unpricedModels.add(group.unpricedModel)
    addMoneySum(this.#offPeakSaving, group.currency, group.offPeakSaving)
    const misses = this.#cacheMisses.find(({ cause }) => cause === group.missCause)
    if (!misses) return
    misses.requests += group.requests
    misses.tokens += group.missTokens
    addMoneySum(misses.cost, group.currency, group.missCost)
  }

  override addProductivity(group: ProductivityGroup): void {
    super.addProductivity(group)
    const { mcpServer } = group
    if (mcpServer === undefined) return
    const row = getOrCreate(this.#mcpServers, mcpServer, () => createEmptyMcpRow(mcpServer))
    row.calls += group.count
    row.failed += group.mcpFailed
    row.durationMs += group.mcpMs
  }

  buildTotal(unreadable: string[]): UsageReportTotal {
    return {
      ...this.totals,
      offPeakSaving: this.#offPeakSaving.amounts,
      cacheMisses: this.#cacheMisses
        .filter(({ requests }) => requests > 0)
        .map((miss) => ({ ...miss, cost: miss.cost.amounts }))
        .sort((a, b) => b.tokens - a.tokens),
      mcpServers: sortServersByCallCount([...this.#mcpServers.values()]),
      unpricedModels: [...this.#unpricedModels].sort(),
      ...createReportMetadata(this.usageAccumulator.priceLists, unreadable),
    }
  }
}

/**
 * Returns the default currency of `--budget` and of the first CSV cost column: `configuredCurrency`, unless only other
 * currencies have a cost.
 */
export const getPrimaryCurrency = ({ cost }: UsageRowTotals, configuredCurrency: string): string =>
  Object.hasOwn(cost, configuredCurrency) ? configuredCurrency : (Object.keys(cost)[0] ?? configuredCurrency)

const MAX_LISTED_MODELS = 3

/** Returns the unpriced models in parentheses after a space, or an empty string if none has a name. */
export function formatUnpricedModels({ unpricedModels }: UsageReportTotal): string {
  const omittedCount = unpricedModels.length - MAX_LISTED_MODELS
  const names =
    unpricedModels.slice(0, MAX_LISTED_MODELS).join(', ') + (omittedCount > 0 ? ` and ${omittedCount} more` : '')
  return names && ` (${names})`
}
