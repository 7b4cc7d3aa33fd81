// A rollup has the sums of a large table for each quarter hour, so that a report on many sessions reads few rows. Every
// time zone's days consist of whole quarter hours.

import { QUARTER_HOUR_MS, roundDown, type TimeRange } from '../util/calendar.ts'
import { RollupGroup } from './rollup-group.ts'
import { IN_RANGE } from './sql.ts'
import { type DerivedTable, getColumnOffset, type IndexTable, type StoredRow } from './table.ts'

interface RollupColumns {
  /** Rows are merged only if these columns, `session` and the quarter hour are equal. */
  keyColumns: readonly string[]
  /** A sum is NULL exactly if its addends are. */
  summedColumns: readonly string[]
  /** The values of these columns that are not NULL are joined with commas, as `group_concat` does. */
  listedColumns: readonly string[]
}

export interface Rollup extends DerivedTable, RollupColumns {}

/** The columns by which `usage` can group. */
export const ATTRIBUTION_COLUMNS = ['model', 'skill', 'purpose', 'branch']

export const floorToQuarterHour = (time: number) => roundDown(time, QUARTER_HOUR_MS)

/** Returns a function that finds the group in `rootGroup` for a row's session, quarter hour and `keyColumns`. */
export function createGroupFinder(source: IndexTable, keyColumns: readonly string[]) {
  const timeOffset = getColumnOffset(source, 'time')
  const keyOffsets = keyColumns.map((name) => getColumnOffset(source, name))
  return (rootGroup: RollupGroup, row: StoredRow) =>
    rootGroup
      .getSubgroup(row[0] ?? null)
      .getSubgroup(floorToQuarterHour(row[timeOffset] as number))
      .findRowGroup(row, keyOffsets)
}

/** Each row also has the `rowCount`, `firstTime` and `lastTime` of its source rows. Rows without a `time` are omitted. */
export function defineRollup(
  source: IndexTable,
  { keyColumns = [], summedColumns = [], listedColumns = [] }: Partial<RollupColumns>,
): Rollup {
  const columns = Object.fromEntries([
    ['time', 'INTEGER'],
    ...keyColumns.map((name) => [name, source.columns[name]]),
    ...[...summedColumns, 'rowCount'].map((name) => [name, 'REAL']),
    ...['firstTime', 'lastTime'].map((name) => [name, 'INTEGER']),
    ...listedColumns.map((name) => [name, 'TEXT']),
  ])
  const findGroup = createGroupFinder(source, keyColumns)
  const timeOffset = getColumnOffset(source, 'time')
  const firstTimeOffset = getColumnOffset({ columns }, 'firstTime')
  const summedOffsets = summedColumns.map((name) => getColumnOffset(source, name))
  const listedOffsets = listedColumns.map(
    (name) => [getColumnOffset(source, name), getColumnOffset({ columns }, name)] as const,
  )

  function deriveRows(sourceRows: StoredRow[]): StoredRow[] {
    const rows: StoredRow[] = []
    const rootGroup = new RollupGroup(rows)
    for (const sourceRow of sourceRows) {
      const time = sourceRow[timeOffset]
      if (typeof time !== 'number') continue
      const addends = summedOffsets.map((offset) => sourceRow[offset] as number | null)
      addends.push(1)
      const row = findGroup(rootGroup, sourceRow).addValues(addends)
      if (row.length === firstTimeOffset) row.push(time, time, ...listedColumns.map(() => null))
      row[firstTimeOffset] = Math.min(row[firstTimeOffset] as number, time)
      row[firstTimeOffset + 1] = Math.max(row[firstTimeOffset + 1] as number, time)
      for (const [sourceOffset, offset] of listedOffsets) {
        const value = sourceRow[sourceOffset]
        if (value !== null) row[offset] = row[offset] === null ? `${value}` : `${row[offset]},${value}`
      }
    }
    return rows
  }

  return { name: `${source.name}_rollup`, columns, source, keyColumns, summedColumns, listedColumns, deriveRows }
}

/**
 * Returns SQL conditions that partition `range`, the selected range. The source is read only for a quarter hour that a
 * bound of the range divides, and only in `sourceTrees`, a subquery. That is undefined if no quarter hour is divided.
 */
export function partitionRange({ name }: DerivedTable, range: TimeRange) {
  const dividedQuarters = [range.from, range.until]
    .filter((bound) => floorToQuarterHour(bound) !== bound)
    .map(floorToQuarterHour)
    .join()
  return {
    rollupCondition: `${IN_RANGE} AND time NOT IN (${dividedQuarters})`,
    sourceTrees: dividedQuarters === '' ? undefined : `(SELECT tree FROM ${name} WHERE time IN (${dividedQuarters}))`,
    sourceCondition: `${IN_RANGE} AND time - time % ${QUARTER_HOUR_MS} IN (${dividedQuarters})`,
  }
}

/**
 * Returns a subquery for the rows of the rollup's source that are in `range`, the selected range. Each of its rows is
 * the sum of `rowCount` rows.
 */
export function selectRollup(rollup: Rollup, range: TimeRange): string {
  const columns = [
    'tree',
    'session',
    'time',
    ...rollup.keyColumns,
    ...rollup.summedColumns,
    ...rollup.listedColumns,
  ].join()
  const { rollupCondition, sourceTrees, sourceCondition } = partitionRange(rollup, range)
  const wholeQuarters = `SELECT ${columns}, rowCount, firstTime, lastTime FROM ${rollup.name} WHERE ${rollupCondition}`
  if (!sourceTrees) return `(${wholeQuarters})`
  return `(${wholeQuarters} UNION ALL SELECT ${columns}, 1, time, time FROM ${rollup.source.name}
    WHERE tree IN ${sourceTrees} AND ${sourceCondition})`
}
