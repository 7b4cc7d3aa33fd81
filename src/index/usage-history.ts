// Durable, content-free usage of every session that has been indexed, so that deleting a log does not change a total.
// It has token counts rather than costs, so that a change of prices also applies to deleted sessions.

import { chmodSync, existsSync, mkdirSync } from 'node:fs'
import { dirname, join } from 'node:path'
import type { DatabaseSync } from 'node:sqlite'
import { compressJson, decompressText } from './packed-rows.ts'
import { openDatabase } from './sql.ts'
import { type DerivedTable, getColumnOffset, type IndexTable, type SessionTreeRows, type StoredValue } from './table.ts'
import { productivityTable } from './tables/productivity.ts'
import { requestsTable } from './tables/requests.ts'
import { sessionsTable } from './tables/sessions.ts'

/** The columns of format version 1, in stored order. Appending a column is compatible; any other change is not. */
const COLUMNS_V1 = {
  requests: `time, purpose, provider, model, requestedModel, routeSettings, skill, inputTokens, cacheReadTokens,
    cacheWriteTokens, outputTokens, missCause, missTokens, searchCount, errorType`,
  productivity: `time, purpose, model, skill, activeMs, linesAdded, linesRemoved, uncountedEdits, commits, pullRequests,
    mcpServer, mcpFailed, mcpMs`,
}

/** `rows` is zstd-compressed JSON: an array with the rows of each table of `COLUMNS_V1`. */
const SCHEMA_V1 = `
  CREATE TABLE IF NOT EXISTS sessions (id TEXT PRIMARY KEY, changeToken TEXT, lastEventAt INTEGER, rootId TEXT,
    isSubagent INTEGER, isAnnotated INTEGER, project TEXT, requestCount INTEGER, rows BLOB);
  CREATE INDEX IF NOT EXISTS listing ON sessions (id, changeToken, lastEventAt)`

/** A log only grows, so fewer requests mean that it has been damaged, and the stored row is retained. */
const UPSERT = `
  INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
  ON CONFLICT DO UPDATE SET changeToken = excluded.changeToken, lastEventAt = excluded.lastEventAt,
    rootId = excluded.rootId, isAnnotated = excluded.isAnnotated, project = coalesce(excluded.project, project),
    requestCount = excluded.requestCount, rows = excluded.rows
  WHERE excluded.requestCount >= requestCount`

const splitColumnNames = (columns: string) => columns.split(/,\s*/)

/** Returns a function that selects the `columns` of `table` from a tree's rows, by session. */
function createRowSelector(table: IndexTable, columns: string) {
  const offsets = splitColumnNames(columns).map((name) => getColumnOffset(table, name))
  return (treeRows: SessionTreeRows) => {
    const rowsBySession = Map.groupBy(treeRows[table.name] ?? [], (row) => row[0])
    return (session: StoredValue) =>
      rowsBySession.get(session)?.map((row) => offsets.map((offset) => row[offset])) ?? []
  }
}

const selectRequests = createRowSelector(requestsTable, COLUMNS_V1.requests)
const selectProductivity = createRowSelector(productivityTable, COLUMNS_V1.productivity)

/** The index table with the encoded usage of each session, which `saveSessions` copies. */
export const historyRowsTable: DerivedTable = {
  name: 'history_rows',
  source: sessionsTable,
  columns: { requestCount: 'INTEGER', rows: 'BLOB' },
  deriveRows(sessionRows, treeRows) {
    const [getRequests, getProductivity] = [selectRequests(treeRows), selectProductivity(treeRows)]
    return sessionRows.map(([session = 0]) => {
      const requests = getRequests(session)
      return [session, requests.length, compressJson([requests, getProductivity(session)])]
    })
  },
}

const BUSY_TIMEOUT_MS = 5000

export const getUsageHistoryPath = (home: string) => join(home, 'dsh-exporter', 'usage', 'v1', 'history.sqlite')

export interface UsageHistoryEntry {
  id: string
  changeToken: string
  lastEventAt: number
}

/** A session in the index, with the values of its `tree` and `session` columns. */
export interface SessionToSave extends UsageHistoryEntry {
  tree: number
  session: number
  rootId: string
  isSubagent: number
  isAnnotated: number
  project?: string
}

export class UsageHistory implements Disposable {
  readonly path: string
  #database: DatabaseSync | undefined

  constructor(home: string) {
    this.path = getUsageHistoryPath(home)
  }

  /** Returns the stored sessions by id. Throws if the file exists and cannot be read. */
  listEntries(): Map<string, UsageHistoryEntry> {
    if (!existsSync(this.path) || !this.#open().prepare('SELECT 1 FROM sqlite_schema').get()) return new Map()
    const entries = this.#open().prepare('SELECT id, changeToken, lastEventAt FROM sessions').all()
    return new Map((entries as unknown as UsageHistoryEntry[]).map((entry) => [entry.id, entry]))
  }

  /** Copies the usage of `sessions` from the index's `database`. Throws if the file cannot be written. */
  saveSessions(sessions: readonly SessionToSave[], indexDatabase: DatabaseSync): void {
    mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 })
    const database = this.#open()
    chmodSync(this.path, 0o600)
    const selectRows = indexDatabase.prepare(`SELECT * FROM main.${historyRowsTable.name} WHERE tree = ?`)
    database.exec(`BEGIN IMMEDIATE; ${SCHEMA_V1}`)
    const upsert = database.prepare(UPSERT)
    for (const [tree, members] of Map.groupBy(sessions, ({ tree }) => tree)) {
      const rowsBySession = new Map(selectRows.all(tree).map((row) => [row.session, row]))
      for (const {
        id,
        changeToken,
        lastEventAt,
        rootId,
        isSubagent,
        isAnnotated,
        project = null,
        session,
      } of members) {
        const { requestCount = 0, rows = null } = rowsBySession.get(session) ?? {}
        upsert.run(id, changeToken, lastEventAt, rootId, isSubagent, isAnnotated, project, requestCount, rows)
      }
    }
    database.exec('COMMIT')
  }

  /** Returns the stored rows of the session `id`, which lack the price columns. */
  readSession(id: string) {
    const { rows, ...session } = this.#open().prepare('SELECT * FROM sessions WHERE id = ?').get(id) ?? {}
    const [requests, productivity] = JSON.parse(decompressText(rows))
    return {
      session: Object.fromEntries(Object.entries(session).filter(([, value]) => value !== null)),
      requests: parseRows(COLUMNS_V1.requests, requests),
      productivity: parseRows(COLUMNS_V1.productivity, productivity),
    }
  }

  [Symbol.dispose](): void {
    this.#database?.close()
  }

  #open(): DatabaseSync {
    this.#database ??= openDatabase(this.path, BUSY_TIMEOUT_MS)
    return this.#database
  }
}

function parseRows(columns: string, rows: StoredValue[][]) {
  const columnNames = splitColumnNames(columns)
  return rows.map((values) => Object.fromEntries(columnNames.map((name, index) => [name, values[index] ?? undefined])))
}
