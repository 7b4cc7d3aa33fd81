// The totals of a group of rows of the index's `requests` table.

import { addMoneySum, sumColumns, sumMoney } from '../index/sql.ts'
import type { PriceListName } from '../pricing/types.ts'
import type { UsageAccumulator, UsageTotals } from './usage-totals.ts'

/** A query that selects `REQUEST_ROLLUP_SUMS` must also group by these columns. */
export const PRICE_COLUMNS = 'currency, estimateCurrency, priceList'

const TOKEN_COLUMNS = ['inputTokens', 'cacheReadTokens', 'cacheWriteTokens', 'outputTokens', 'unpricedTokens']

/** The select list for rows of `requestsRollup`. */
export const REQUEST_ROLLUP_SUMS = `${PRICE_COLUMNS}, ${sumColumns(TOKEN_COLUMNS)},
  ${sumMoney('cost')} AS cost, ${sumMoney('estimatedCost')} AS estimatedCost,
  total(iif(searchCount IS NULL, rowCount, 0)) AS requests,
  total(iif(coalesce(currency, estimateCurrency) IS NULL, searchCount, 0)) AS unpricedSearches,
  total(iif(estimateCurrency IS NULL, 0, searchCount)) AS failedSearches`

export interface RequestSums extends Omit<UsageTotals, 'cost' | 'estimatedCost'> {
  currency?: string
  estimateCurrency?: string
  priceList?: PriceListName
  cost?: string
  estimatedCost?: string
}

export function addRequestSums(accumulator: UsageAccumulator, sums: RequestSums): void {
  accumulator.addCounts(sums)
  addMoneySum(accumulator.cost, sums.currency, sums.cost)
  addMoneySum(accumulator.estimatedCost, sums.estimateCurrency, sums.estimatedCost)
  if (sums.priceList) accumulator.priceLists.add(sums.priceList)
}
