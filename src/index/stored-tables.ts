// Converts the rows that the tables' writers produce into the rows that the database stores.

import { compressJson } from './packed-rows.ts'
import { ROLLUPS } from './rollups.ts'
import type { DerivedTable, IndexTable, SessionTreeRows } from './table.ts'
import { INDEX_TABLES } from './tables/index.ts'
import { historyRowsTable } from './usage-history.ts'

const DERIVED_TABLES: readonly DerivedTable[] = [...ROLLUPS, historyRowsTable]

export type StoredTable = Pick<IndexTable, 'name' | 'columns' | 'isPacked'> & Partial<Pick<DerivedTable, 'source'>>

export const STORED_TABLES: readonly StoredTable[] = [...INDEX_TABLES, ...DERIVED_TABLES]

/** Adds the derived tables of `rows`, and replaces the rows of each packed table with one row that has their bytes. */
export function toStoredRows(rows: SessionTreeRows): SessionTreeRows {
  const storedRows = { ...rows }
  for (const { name, source, deriveRows } of DERIVED_TABLES) {
    const sourceRows = rows[source.name]
    if (sourceRows) storedRows[name] = deriveRows(sourceRows, rows)
  }
  for (const { name, isPacked } of INDEX_TABLES)
    if (isPacked && rows[name]?.length) storedRows[name] = [[0, compressJson(rows[name])]]
  return storedRows
}
