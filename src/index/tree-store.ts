// Stores the rows of session trees in the index's database, with the metadata that shows whether they are current.

import type { DatabaseSync, StatementSync } from 'node:sqlite'
import type { SessionInfo } from '../dsh/events.ts'
import type { LogFile } from '../dsh/source.ts'
import { getOrCreate } from '../util/maps.ts'
import { registerUnpackFunction, selectUnpackedRows } from './packed-rows.ts'
import { STORED_TABLES, type StoredTable } from './stored-tables.ts'
import type { SessionTreeRows } from './table.ts'

export interface TreeMetadata {
  /** The path of the root session's log, or another unique name for a tree that has no file. */
  name: string
  /** Changes whenever the rows would. Undefined if the tree must be read again on every run. */
  changeToken?: string
  logs: (LogFile & { info: SessionInfo })[]
}

export interface IndexedTree extends TreeMetadata {
  /** The value of the `tree` column. */
  key: number
  /** The checksum of the settings on which the rows depend. */
  settingsChecksum: number
  /** The tables that have been filled for this tree. */
  tableNames: string[]
}

/** Profiles with different prices share the index. It keeps the trees of this many settings. */
const MAX_SETTINGS_COUNT = 3

/** Rows are clustered by tree, so that replacing or selecting a tree needs no secondary index. */
function getTableSchema({ name, columns, isPacked }: StoredTable): string {
  if (isPacked) return `CREATE TABLE ${name} (tree INTEGER PRIMARY KEY, sequence INTEGER, session INTEGER, rows BLOB)`
  const definitions = Object.entries(columns).map(([column, type]) => `${column} ${type}`)
  return `CREATE TABLE ${name} (tree INTEGER, sequence INTEGER, session INTEGER, ${definitions.join(', ')},
    PRIMARY KEY (tree, sequence)) WITHOUT ROWID`
}

const METADATA_SCHEMA = `
  CREATE TABLE trees (tree INTEGER PRIMARY KEY, metadata TEXT);
  CREATE TABLE memos (tree INTEGER, name TEXT, inputs TEXT, result TEXT, PRIMARY KEY (tree, name))`

export class TreeStore {
  /** The trees of the current settings, keyed by `name`. */
  readonly trees = new Map<string, IndexedTree>()
  /** The trees of all settings, in the order in which they were written. */
  readonly allTrees = new Set<IndexedTree>()
  readonly #settingsChecksum: number
  readonly #database: DatabaseSync
  readonly #statements = new Map<string, StatementSync>()
  #lastKey = 0

  constructor(database: DatabaseSync, settingsChecksum: number) {
    this.#settingsChecksum = settingsChecksum
    this.#database = database
    database.exec('PRAGMA temp_store = MEMORY')
    registerUnpackFunction(database)
    if (!database.prepare('SELECT 1 FROM sqlite_schema').get())
      database.exec([METADATA_SCHEMA, ...STORED_TABLES.map(getTableSchema)].join(';'))
    const { json } = database.prepare('SELECT group_concat(metadata) AS json FROM trees').get() ?? {}
    const trees = (JSON.parse(`[${json ?? ''}]`) as IndexedTree[]).sort((a, b) => a.key - b.key)
    for (const tree of trees) this.#addTree(tree)
    const checksumsByRecency = new Set([settingsChecksum, ...trees.map((tree) => tree.settingsChecksum).reverse()])
    const evictedChecksums = [...checksumsByRecency].slice(MAX_SETTINGS_COUNT)
    for (const tree of trees) if (evictedChecksums.includes(tree.settingsChecksum)) this.deleteTree(tree)
  }

  /** Replaces any tree with the same name. */
  writeTree(metadata: TreeMetadata, rows: SessionTreeRows): void {
    const previousTree = this.trees.get(metadata.name)
    if (previousTree) this.deleteTree(previousTree)
    const tree: IndexedTree = {
      ...metadata,
      key: this.#lastKey + 1,
      settingsChecksum: this.#settingsChecksum,
      tableNames: [],
    }
    this.#addTree(tree)
    this.addTables(tree, rows)
  }

  /** Saves the metadata of `tree`, and the `rows` of tables that it does not have yet. */
  addTables(tree: IndexedTree, rows: SessionTreeRows): void {
    tree.tableNames.push(...Object.keys(rows))
    this.#prepare('INSERT OR REPLACE INTO trees VALUES (?, ?)').run(tree.key, JSON.stringify(tree))
    for (const [name, tableRows] of Object.entries(rows)) {
      if (!tableRows[0]) continue
      const statement = this.#prepare(`INSERT INTO main.${name} VALUES (?, ?${', ?'.repeat(tableRows[0].length)})`)
      for (const [sequence, row] of tableRows.entries()) statement.run(tree.key, sequence, ...row)
    }
  }

  /**
   * Returns the result of `computeResult` for each key of `inputsByTree`. A result is stored as JSON under `name`, and
   * reused until its tree or its inputs change.
   */
  memoizeByTree<Result>(
    name: string,
    inputsByTree: ReadonlyMap<number, string>,
    computeResult: (tree: number) => Result,
  ): Result[] {
    const select = this.#prepare('SELECT result FROM memos WHERE tree = ? AND name = ? AND inputs = ?')
    return Array.from(inputsByTree, ([tree, inputs]) => {
      const memo = select.get(tree, name, inputs)
      if (memo) return JSON.parse(String(memo.result))
      const result = computeResult(tree)
      this.#prepare('INSERT OR REPLACE INTO memos VALUES (?, ?, ?, ?)').run(tree, name, inputs, JSON.stringify(result))
      return result
    })
  }

  deleteTree(tree: IndexedTree): void {
    this.allTrees.delete(tree)
    if (tree.settingsChecksum === this.#settingsChecksum) this.trees.delete(tree.name)
    for (const tableName of ['trees', 'memos', ...tree.tableNames])
      this.#prepare(`DELETE FROM main.${tableName} WHERE tree = ?`).run(tree.key)
  }

  /**
   * Shadows each table with a temporary view that has only the rows of `trees`, because the other trees may be out of
   * date. Querying an on-demand table that is not in `tableNames` is an error.
   */
  selectTrees(trees: readonly IndexedTree[], tableNames: readonly string[]): void {
    const selectedKeys = new Set(trees.map(({ key }) => key))
    const condition = selectedKeys.size === this.allTrees.size ? '' : `WHERE tree IN (${[...selectedKeys].join()})`
    for (const table of STORED_TABLES) {
      const { name, source = table, isPacked } = table
      const allRows = isPacked ? selectUnpackedRows(table) : `SELECT * FROM main.${name}`
      const view = tableNames.includes(source.name)
        ? `${allRows} ${condition}`
        : `SELECT * FROM ${name}_was_not_requested`
      this.#database.exec(`DROP VIEW IF EXISTS temp.${name}; CREATE TEMP VIEW ${name} AS ${view}`)
    }
  }

  #addTree(tree: IndexedTree): void {
    this.allTrees.add(tree)
    if (tree.settingsChecksum === this.#settingsChecksum) this.trees.set(tree.name, tree)
    this.#lastKey = tree.key
  }

  #prepare(sql: string): StatementSync {
    return getOrCreate(this.#statements, sql, () => this.#database.prepare(sql))
  }
}
