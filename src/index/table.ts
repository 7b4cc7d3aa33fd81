// The definition of an index table: its columns, and the pipeline subscriber that writes its rows.

import type { AuditSettings } from '../audit/settings.ts'
import type { TokenUsage } from '../dsh/events.ts'
import type { RouteSettings } from '../pricing/index.ts'
import type { ReplaySubscriber } from '../replay/session-replayer.ts'
import type { SessionTree } from '../replay/session-trees.ts'
import type { TrackedSession } from '../session/pipeline.ts'

interface ColumnValues {
  /** A boolean is stored as 0 or 1. */
  INTEGER: number | boolean
  /** Also the type of money, which is multiplied by `AMOUNT_SCALE` and can exceed the range of a safe integer. */
  REAL: number
  TEXT: string
  BLOB: Uint8Array
}

export type ColumnTypes = Record<string, keyof ColumnValues>

/** An absent value is stored as NULL. */
export type IndexRow<Columns extends ColumnTypes> = { -readonly [Name in keyof Columns]?: ColumnValues[Columns[Name]] }

export interface TableWriterContext {
  sessionTree: SessionTree
  auditSettings: AuditSettings
  /** Returns the provider settings with which the request that has `usage` was priced. */
  getRouteSettings(usage: TokenUsage): RouteSettings | undefined
}

export interface TableWriter {
  subscriber: ReplaySubscriber
  /** Called after the last session of the tree has been replayed. */
  finish?(): void
}

/**
 * Every table also has the columns `tree`, `session` (the index in the tree, 0 for the root) and `sequence` (the
 * insertion order in the tree). Rows may depend on the logs, the prices and the audit settings, but not on the clock
 * or on command-line options.
 */
export interface IndexTable<Columns extends ColumnTypes = ColumnTypes> {
  name: string
  columns: Columns
  /**
   * If set, the table is filled only after a report has requested it. `audit` tables receive the audit's activities,
   * and are all filled together.
   */
  onDemand?: 'audit' | 'alone'
  /**
   * Set for a large table that has a rollup. Its rows are cheap to write, but a query should read those of only a few
   * trees. See packed-rows.ts.
   */
  isPacked?: true
  /** Set if the writer reads the text of replies, which a replay skips by default. */
  parseMode?: 'content'
  /** Called once for each session tree. */
  createWriter(
    insertRow: (session: Pick<TrackedSession, 'info'>, row: IndexRow<Columns>) => void,
    context: TableWriterContext,
  ): TableWriter
}

export const defineTable = <const Columns extends ColumnTypes>(table: IndexTable<Columns>) => table

export type StoredValue = string | number | Uint8Array | null

/** The value of `session`, followed by those of the table's columns. */
export type StoredRow = StoredValue[]

/** The rows of one session tree by table name. */
export type SessionTreeRows = Record<string, StoredRow[]>

/** A table whose rows are computed from those of `source`, whenever that is filled. */
export interface DerivedTable extends Pick<IndexTable, 'name' | 'columns'> {
  source: IndexTable
  deriveRows(sourceRows: StoredRow[], treeRows: SessionTreeRows): StoredRow[]
}

/** Returns the offset of a column in the stored rows of `table`. */
export const getColumnOffset = ({ columns }: Pick<IndexTable, 'columns'>, name: string) =>
  ['session', ...Object.keys(columns)].indexOf(name)

/** Returns a function that appends a row of `table` to `rows`. */
export function createRowAppender<Columns extends ColumnTypes>(table: IndexTable<Columns>, rows: SessionTreeRows) {
  const offsets = new Map(Object.keys(table.columns).map((name, index) => [name, index + 1]))
  const emptyRow: StoredRow = Array(offsets.size + 1).fill(null)
  const tableRows: StoredRow[] = []
  rows[table.name] = tableRows
  return (sessionIndex: number, row: IndexRow<Columns>): void => {
    const values = emptyRow.slice()
    values[0] = sessionIndex
    // Enumerating the properties is several times faster than looking up each column, as most are absent.
    for (const name in row) {
      const value = row[name]
      const offset = value === undefined ? undefined : offsets.get(name)
      if (offset) values[offset] = typeof value === 'boolean' ? Number(value) : (value as StoredValue)
    }
    tableRows.push(values)
  }
}
