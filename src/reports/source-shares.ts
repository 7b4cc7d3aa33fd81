// Reads and sums the index's `request_sources` table.

import type { ContextSource } from '../dsh/context-messages.ts'
import { partitionRange } from '../index/rollup.ts'
import type { SessionIndex } from '../index/session-index.ts'
import {
  getSourceNames,
  SHARE_SUM_COLUMNS,
  type SourceNames,
  sourcesRollup,
  visitShares,
} from '../index/source-rollup.ts'
import { addMoneySum, IN_RANGE, sumColumns, sumMoney } from '../index/sql.ts'
import type { SourceShare } from '../session/context/cost-attributor.ts'
import type { TimeRange } from '../util/calendar.ts'
import type { UsageAccumulator } from './usage-totals.ts'

/** Both are filled in one replay, so that the reports that read only one of them do not cause another. */
export const SOURCE_TABLES = ['request_sources', 'tool_calls']

export interface AttributedRequest {
  tree: number
  session: number
  currency?: string
  estimateCurrency?: string
  shares: SourceShare[]
  /** Indexed by source id. The requests of one session share the array. */
  sources: ContextSource[]
}

/**
 * Yields the requests of `tree` that meet the SQL `timeCondition`, each session's in order. `columns` are additional SQL
 * result columns.
 */
export function* iterateAttributedRequests<Columns>(
  index: SessionIndex,
  tree: number,
  columns: readonly string[],
  timeCondition = IN_RANGE,
): Generator<AttributedRequest & Columns> {
  const rows = index.query<AttributedRequest & Columns & { sharesJson?: string; sourcesJson?: string }>(
    `SELECT ${['tree, session, currency, estimateCurrency, shares AS sharesJson, sources AS sourcesJson', ...columns].join()}
    FROM request_sources WHERE tree = $tree AND (time IS NULL OR ${timeCondition}) ORDER BY sequence DESC`,
    { tree },
  )
  const sourcesBySession = new Map<number, ContextSource[]>()
  for (const { session, sourcesJson } of rows) if (sourcesJson) sourcesBySession.set(session, JSON.parse(sourcesJson))
  // Removing each row lets its parsed shares be collected while they are still young objects.
  for (let request = rows.pop(); request; request = rows.pop()) {
    if (!request.sharesJson) continue
    request.shares = JSON.parse(request.sharesJson)
    request.sources = sourcesBySession.get(request.session) ?? []
    yield request
  }
}

/** The sums of one source. `cost` is a result of `sumMoney`. */
type SourceSums = SourceNames &
  Pick<AttributedRequest, 'currency' | 'estimateCurrency'> &
  UsageAccumulator['counts'] & { cost: string }

/**
 * Adds the shares in `range`, the selected range, to the accumulator for their source and their values of
 * `keyColumns`, which are SQL expressions by alias. Skips the sources for which `getAccumulator` returns undefined.
 */
export function sumSourceShares<Columns>(
  index: SessionIndex,
  range: TimeRange,
  keyColumns: [alias: string, expression: string][],
  getAccumulator: (group: SourceNames & Columns) => UsageAccumulator | undefined,
): void {
  const { rollupCondition, sourceTrees, sourceCondition } = partitionRange(sourcesRollup, range)
  const columns = keyColumns.map(([alias, expression]) => `${expression} AS ${alias}`)
  const groupColumns = ['source', 'tool', 'currency', 'estimateCurrency']
  const countColumns = SHARE_SUM_COLUMNS.slice(1)
  const sql = `
    SELECT ${[...columns, ...groupColumns].join()}, ${sumMoney('cost')} AS cost, ${sumColumns(countColumns)}
    FROM ${sourcesRollup.name} WHERE ${rollupCondition}
    GROUP BY ${[...keyColumns.map(([alias]) => alias), ...groupColumns].join()}`
  for (const sums of index.query<SourceSums & Columns>(sql)) {
    const accumulator = getAccumulator(sums)
    if (!accumulator) continue
    accumulator.addCounts(sums)
    const { currency, estimateCurrency, cost } = sums
    addMoneySum(currency ? accumulator.cost : accumulator.estimatedCost, currency ?? estimateCurrency, cost)
  }
  if (!sourceTrees) return
  const requests = index
    .query<{ tree: number }>(`SELECT DISTINCT tree FROM ${sourceTrees}`)
    .values()
    .flatMap(({ tree }) => iterateAttributedRequests<Columns>(index, tree, columns, sourceCondition))
  for (const request of requests) {
    const { currency, estimateCurrency, shares, sources } = request
    visitShares(shares, sources.map(getSourceNames), (names, [cost = 0, ...counts]) => {
      const accumulator = getAccumulator({ ...request, ...names })
      if (!accumulator) return
      const entries = countColumns.map((name, columnIndex) => [name, counts[columnIndex]])
      accumulator.addCounts(Object.fromEntries(entries))
      if (currency) accumulator.cost.addScaledAmount(currency, cost)
      else if (estimateCurrency) accumulator.estimatedCost.addScaledAmount(estimateCurrency, cost)
    })
  }
}
