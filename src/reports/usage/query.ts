// Groups the usage of the stored sessions into report rows.

import { type Rollup, selectRollup } from '../../index/rollup.ts'
import { productivityRollup, requestsRollup } from '../../index/rollups.ts'
import type { SessionIndex } from '../../index/session-index.ts'
import { sumColumns, sumMoney } from '../../index/sql.ts'
import { getCostSortKey } from '../../pricing/money.ts'
import { PRODUCTIVITY_KEYS } from '../../productivity/index.ts'
import { getOrCreate } from '../../util/maps.ts'
import type { ReportRange } from '../range.ts'
import type { ReportData } from '../report.ts'
import { PRICE_COLUMNS, REQUEST_ROLLUP_SUMS } from '../request-sums.ts'
import { countSessions } from '../session-counts.ts'
import { sumSourceShares } from '../source-shares.ts'
import { sumTokens, type UsageTotals } from '../usage-totals.ts'
import { GROUP_KEY_DEFINITIONS, type GroupKey, isTimeKey, type KeyColumns } from './keys.ts'
import {
  type ProductivityGroup,
  type RequestGroup,
  UsageReportAccumulator,
  type UsageReportTotal,
  UsageRowAccumulator,
  type UsageRowTotals,
} from './totals.ts'

/** A value is null if the key does not apply, such as `skill` for usage outside any skill. */
type RowKeys = Partial<Record<GroupKey | 'title', string | null>>

/** A row by source has `isEstimate` instead of `output`. */
export type UsageRow = RowKeys & UsageTotals & Partial<UsageRowTotals> & { isEstimate?: true }

export interface UsageReport extends ReportData<UsageRow, UsageReportTotal> {
  /** The rows by day and source. Set only for the HTML format. */
  chartRows?: UsageRow[]
}

export interface UsageQuery {
  by: readonly GroupKey[]
  range: ReportRange
}

const REQUEST_COLUMNS = `${REQUEST_ROLLUP_SUMS}, ${sumMoney('offPeakSaving')} AS offPeakSaving,
  iif(unpricedTokens > 0, model, NULL) AS unpricedModel,
  missCause, total(missTokens) AS missTokens, ${sumMoney('missCost')} AS missCost,
  max((tree, session) IN (SELECT tree, session FROM sessions WHERE hasUnreadRequests)) AS hasUnreadRequests`

const PRODUCTIVITY_COLUMNS = `${sumColumns([...PRODUCTIVITY_KEYS, 'mcpFailed', 'mcpMs'])}, mcpServer, total(rowCount) AS count`

export function queryUsage(index: SessionIndex, { by, range }: UsageQuery): UsageReport {
  const definitions = by.map((key) => GROUP_KEY_DEFINITIONS[key])
  const listKeyColumns = (keys: readonly GroupKey[]) =>
    Object.entries<string>(Object.assign({}, ...keys.map((key) => GROUP_KEY_DEFINITIONS[key].columns)))
  const keyColumns = listKeyColumns(by)
  const queryGroups = <Group>(rollup: Rollup, columns: string, groupColumns: string) =>
    index.query<Group & KeyColumns>(`
      SELECT ${keyColumns.map(([alias, expression]) => `${expression} AS ${alias}`).join()}, ${columns}
      FROM ${selectRollup(rollup, range)} GROUP BY ${keyColumns.map(([alias]) => alias).join()}, ${groupColumns}`)

  const rowsByKeys = new Map<string, { keys: RowKeys; sum: UsageRowAccumulator }>()
  const getRow = (group: KeyColumns) => {
    const values = definitions.map(({ getValue }) => getValue(group, index, range.zone) ?? null)
    const row = getOrCreate(rowsByKeys, JSON.stringify(values), () => ({
      keys: Object.fromEntries(by.map((key, keyIndex) => [key, values[keyIndex]])) as RowKeys,
      sum: new UsageRowAccumulator(),
    }))
    if (by.includes('session')) row.keys.title ??= index.getSession(group).root.title ?? null
    return row.sum
  }
  const total = new UsageReportAccumulator()
  const isBySource = by.includes('source')
  for (const group of queryGroups<RequestGroup>(
    requestsRollup,
    REQUEST_COLUMNS,
    `${PRICE_COLUMNS}, unpricedModel, missCause`,
  ))
    for (const sum of isBySource && !index.getSession(group).isDeleted ? [total] : [getRow(group), total])
      sum.addRequests(group)
  for (const group of queryGroups<ProductivityGroup>(productivityRollup, PRODUCTIVITY_COLUMNS, 'mcpServer'))
    for (const sum of isBySource ? [total] : [getRow(group), total]) sum.addProductivity(group)
  if (isBySource)
    sumSourceShares<KeyColumns>(
      index,
      range,
      listKeyColumns(by.filter((key) => key !== 'source')),
      (group) => getRow(group).usageAccumulator,
    )

  const rows = Array.from(
    rowsByKeys.values(),
    ({ keys, sum }): UsageRow => ({
      ...keys,
      ...(isBySource ? { ...sum.usageAccumulator.totals, isEstimate: true } : sum.totals),
    }),
  )
  return {
    schemaVersion: 1,
    rows: sortRows(rows, by),
    total: { ...total.buildTotal(index.readErrors), deletedSessions: countSessions(index, range, 'id', 'isDeleted') },
  }
}

/**
 * Sorts by each key in turn, keeping rows with equal keys adjacent: time keys ascending, other keys by descending cost.
 */
function sortRows(rows: UsageRow[], [key, ...remainingKeys]: readonly GroupKey[]): UsageRow[] {
  if (key === undefined) return rows
  const groups = Array.from(
    Map.groupBy(rows, (row) => row[key] ?? ''),
    ([name, groupRows]) => {
      const sumRows = (getValue: (row: UsageRow) => number) =>
        isTimeKey(key) ? 0 : groupRows.reduce((total, row) => total + getValue(row), 0)
      return { name, members: groupRows, tokens: sumRows(sumTokens), cost: sumRows((row) => getCostSortKey(row.cost)) }
    },
  )
  return groups
    .sort((a, b) => b.cost - a.cost || b.tokens - a.tokens || (a.name < b.name ? -1 : 1))
    .flatMap(({ members: groupRows }) => sortRows(groupRows, remainingKeys))
}
