// Metadata for the total of a multi-session report: the price lists used, and the logs that could not be read.

import { selectRollup } from '../index/rollup.ts'
import { requestsRollup } from '../index/rollups.ts'
import type { SessionIndex } from '../index/session-index.ts'
import { PRICE_LIST_DATES, type PriceListName } from '../pricing/types.ts'
import type { TimeRange } from '../util/calendar.ts'
import { formatCount } from '../util/format.ts'

export interface ReportMetadata {
  /** `date` is undefined for configured prices. */
  priceLists: { list: PriceListName; date?: string }[]
  /** True if some logs could not be read in full. `unreadable` has a message for each. */
  partial: boolean
  unreadable: string[]
  /** The number of sessions that ran without the plugin, whose unlogged requests are missing. `buildReport` sets it. */
  unannotatedSessions?: number
}

export const createReportMetadata = (lists: Iterable<PriceListName>, unreadable: string[]): ReportMetadata => ({
  priceLists: [...lists].sort().map((list) => (list === 'config' ? { list } : { list, date: PRICE_LIST_DATES[list] })),
  partial: unreadable.length > 0,
  unreadable,
})

/** Returns the metadata of a report on the requests in `range` that meet the SQL `condition`. */
export function queryReportMetadata(index: SessionIndex, range: TimeRange, condition = 'TRUE'): ReportMetadata {
  const priceLists = index
    .query<{ priceList: PriceListName }>(
      `SELECT DISTINCT priceList FROM ${selectRollup(requestsRollup, range)} WHERE priceList NOT NULL AND ${condition}`,
    )
    .map(({ priceList }) => priceList)
  return createReportMetadata(priceLists, index.readErrors)
}

export const formatPartialNote = ({ unreadable }: ReportMetadata) =>
  `The total is partial: ${formatCount(unreadable.length, 'log')} could not be read in full.`

export const formatUnannotatedNote = (sessionCount: number | undefined) =>
  sessionCount
    ? `${formatCount(sessionCount, 'session')} ran without the plugin, so requests that dsh does not log are missing, and list prices apply even behind a gateway or a subscription.`
    : undefined

export const formatNoSessionsHint = (home: string) =>
  `looked in ${home}; try --since all, or set DSH_HOME if the sessions are elsewhere`
