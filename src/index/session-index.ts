// The index of the stored sessions: brings the requested session trees up to date, and queries them.

import { existsSync } from 'node:fs'
import type { DatabaseSync } from 'node:sqlite'
import { crc32 } from 'node:zlib'
import { getAnnotationFingerprint } from '../annotations/reader.ts'
import { includeSessionlessRequests } from '../annotations/sessionless.ts'
import type { LogFile, SessionSource } from '../dsh/source.ts'
import { createSourceFromListing, getSessionsDirectory, listLogs } from '../dsh/store/sessions.ts'
import { listSessionTrees, type SessionTree } from '../replay/session-trees.ts'
import { ALL_TIME, type TimeRange } from '../util/calendar.ts'
import { getErrorMessage } from '../util/type-guards.ts'
import { getPredecessor, listDeletedSessions, restoreDeletedSession } from './deleted-sessions.ts'
import { getCacheDirectory, withIndexFile } from './index-file.ts'
import { type ProjectColumns, ReportProjectResolver } from './projects.ts'
import SOURCE_CHECKSUM from './source-checksum.precomputed.ts'
import { openDatabase } from './sql.ts'
import { selectTableNames } from './tables/index.ts'
import { type IndexedTree, TreeStore } from './tree-store.ts'
import { UsageHistory, type UsageHistoryEntry } from './usage-history.ts'
import { type ExtractionOptions, extractInParallel } from './worker-pool.ts'

export interface IndexOptions extends ExtractionOptions {
  home: string
  /** Replaces the sessions in `home`. Its sessions are indexed in memory and in this thread. */
  source?: SessionSource
  /** Called after each session tree that had to be read. */
  onProgress?(doneCount: number, totalCount: number): void
}

/** A row of `sessions`, with its resolved `project`. */
export interface IndexedSession extends ProjectColumns {
  tree: number
  session: number
  id: string
  rootId: string
  isSubagent: number
  isDeleted: number
  isAnnotated: number
  lastEventAt?: number
  title?: string
  preset?: string
  agentName?: string
  /** The root session of the tree, which may be this session. */
  root: IndexedSession
}

export interface SelectedTree {
  sessionTree: SessionTree
  /** The value of the `tree` column. */
  key: number
  readErrors: string[]
}

const DELETED_PREFIX = 'deleted:'

const getTreeName = ([{ file, info }]: SessionTree) => file?.path ?? `session:${info.id}`

/** Sizes and mtimes are recorded before the logs are read, so a log that grows during the read is read again. */
const getChangeToken = (sessionTree: SessionTree) =>
  sessionTree.every(({ file }) => file)
    ? sessionTree
        .map(
          (session) =>
            `${session.info.id} ${session.file?.bytes} ${session.file?.modifiedAt} ${getAnnotationFingerprint(session)}`,
        )
        .join()
    : undefined

export class SessionIndex {
  readonly source: SessionSource
  /** A message for each log that the last `selectRange` could not read in full. */
  readErrors: string[] = []
  readonly #options: IndexOptions
  readonly #database: DatabaseSync
  readonly #store: TreeStore
  readonly #projects: ReportProjectResolver
  /** The ids of the sessions that still exist, whether or not they are readable. */
  readonly #existingIds = new Set<string | undefined>()
  #range = ALL_TIME
  #sessions: Map<number, IndexedSession[]> | undefined

  constructor(database: DatabaseSync, options: IndexOptions) {
    this.#options = options.source ? { ...options, workerCount: 0 } : options
    this.#database = database
    const { audit, currency, prices } = options.config
    this.#store = new TreeStore(database, crc32(JSON.stringify([audit, currency, prices])))
    this.#projects = new ReportProjectResolver(options.config)
    this.source = options.source ?? this.#openLogSource()
    for (const { info } of options.source?.sessions() ?? []) this.#existingIds.add(info.id)
  }

  /**
   * Updates the session trees that may have events in `range`, and makes them and the deleted sessions the subject of
   * queries. `onDemandTables` names the on-demand tables that the queries read.
   */
  async selectRange(range: TimeRange, onDemandTables: readonly string[] = []): Promise<void> {
    // Event timestamps can be ahead of this machine's clock, but file mtimes are not, so a future `from` cannot filter
    // by mtime.
    const minModifiedAt = range.from > Date.now() ? -Infinity : range.from
    const sessionTrees = [
      ...listSessionTrees(includeSessionlessRequests(this.source, this.#options.home), minModifiedAt),
    ]
    this.readErrors = this.source.unreadable
      .filter(({ modifiedAt }) => modifiedAt >= minModifiedAt)
      .map(({ reason }) => reason)
    const selectedTrees = await this.selectTrees(sessionTrees, onDemandTables, range)
    this.readErrors = [...this.readErrors, ...selectedTrees.flatMap(({ readErrors }) => readErrors)]
  }

  /** Like `selectRange`, for `sessionTrees` of `source`. Deleted sessions are included only if `range` is defined. */
  async selectTrees(
    sessionTrees: readonly SessionTree[],
    onDemandTables: readonly string[],
    range?: TimeRange,
  ): Promise<SelectedTree[]> {
    const tableNames = selectTableNames(onDemandTables)
    const readErrorsByTree = await this.#updateTrees(sessionTrees, tableNames)
    const trees = sessionTrees.map((sessionTree) => this.#store.trees.get(getTreeName(sessionTree)) as IndexedTree)
    const select = (selectedTrees: IndexedTree[]) => {
      this.#store.selectTrees(selectedTrees, tableNames)
      this.#sessions = undefined
    }
    this.#range = range ?? ALL_TIME
    select(trees)

    using history = new UsageHistory(this.#options.home)
    try {
      const entries = history.listEntries()
      this.#saveUsage(history, entries, trees)
      const deletedTrees = range ? this.#restoreDeletedSessions(history, entries, range) : []
      if (deletedTrees.length > 0) select([...trees, ...deletedTrees])
    } catch (error) {
      this.readErrors.push(`${history.path} cannot be read, so deleted sessions are missing: ${getErrorMessage(error)}`)
    }
    return sessionTrees.map((sessionTree, index) => ({
      sessionTree,
      key: trees[index]?.key ?? 0,
      readErrors: readErrorsByTree.get(sessionTree) ?? [],
    }))
  }

  /**
   * Returns the rows of `sql`, with `undefined` for NULL. `$from` and `$until` are bound to the selected range, and
   * `parameters` to the other named parameters.
   */
  query<Row>(sql: string, parameters: Record<string, string | number> = {}): Row[] {
    const statement = this.#database.prepare(sql, { allowUnknownNamedParameters: true, returnArrays: true })
    const names = statement.columns().map(({ name }) => name)
    const rows = statement.all({ from: this.#range.from, until: this.#range.until, ...parameters })
    return rows.map((values) => {
      const row: Record<string, unknown> = {}
      for (let index = 0; index < names.length; index++) row[names[index] as string] = values[index] ?? undefined
      return row as Row
    })
  }

  /** See `TreeStore.memoizeByTree`. */
  readonly memoizeByTree: TreeStore['memoizeByTree'] = (...args) => this.#store.memoizeByTree(...args)

  /** Returns the session with these values of the `tree` and `session` columns. */
  getSession({ tree, session }: { tree: number; session: number }): IndexedSession {
    return this.#getSessionsByTree().get(tree)?.[session] as IndexedSession
  }

  /** Returns the configured project of `session`, otherwise its repository, otherwise its root's directory. */
  getProject(session: IndexedSession): string | undefined {
    return this.#projects.findProjectName(session, session.root) ?? this.#projects.normalizeDirectory(session.root.cwd)
  }

  #getSessionsByTree(): Map<number, IndexedSession[]> {
    if (this.#sessions) return this.#sessions
    this.#sessions = Map.groupBy(
      this.query<IndexedSession>('SELECT * FROM sessions ORDER BY tree, session'),
      ({ tree }) => tree,
    )
    for (const members of this.#sessions.values()) for (const member of members) member.root = members[0] ?? member
    return this.#sessions
  }

  /** Lists the logs, and deletes each tree of which a log is gone, because its rows have titles and paths. */
  #openLogSource(): SessionSource {
    const logs = listLogs(getSessionsDirectory(this.#options.home))
    const paths = new Set(logs.map(({ path }) => path))
    for (const { id } of logs) this.#existingIds.add(id)
    const indexedLogs = new Map<string, IndexedTree['logs'][number]>()
    for (const tree of this.#store.allTrees) {
      // A file of sessionless requests is not in the listing.
      const existingLogs = tree.logs.filter(
        ({ path, isSizeEstimated }) => paths.has(path) || (isSizeEstimated && existsSync(path)),
      )
      if (existingLogs.length < tree.logs.length) this.#store.deleteTree(tree)
      for (const log of existingLogs) {
        // A later tree has the more recent size and mtime.
        indexedLogs.set(log.path, log)
        this.#existingIds.add(log.info.id)
      }
    }
    const getCachedHeader = ({ path, bytes, modifiedAt }: LogFile) => {
      const log = indexedLogs.get(path)
      return log?.bytes === bytes && log.modifiedAt === modifiedAt ? log.info : undefined
    }
    return createSourceFromListing(() => logs, getCachedHeader)
  }

  /** Reads the trees that have changed or that lack a table. Returns their read errors. */
  async #updateTrees(sessionTrees: readonly SessionTree[], tableNames: string[]): Promise<Map<SessionTree, string[]>> {
    const tasks = sessionTrees.flatMap((sessionTree) => {
      for (const { info } of sessionTree) this.#existingIds.add(info.id)
      const tree = this.#store.trees.get(getTreeName(sessionTree))
      const changeToken = getChangeToken(sessionTree)
      const currentTree = changeToken && tree?.changeToken === changeToken ? tree : undefined
      const missingNames = tableNames.filter((name) => !currentTree?.tableNames.includes(name))
      return missingNames.length > 0 ? { sessionTree, changeToken, currentTree, tableNames: missingNames } : []
    })
    const readErrorsByTree = new Map<SessionTree, string[]>()
    await extractInParallel(tasks, this.#options, (task, { rows, readErrors }) => {
      const { sessionTree, currentTree } = task
      const logs = sessionTree.flatMap(({ file, info }) => (file ? { ...file, info } : []))
      // A tree with read errors is never current, so that every run reports them.
      const changeToken = readErrors.length === 0 ? task.changeToken : undefined
      if (currentTree) this.#store.addTables(Object.assign(currentTree, { changeToken }), rows)
      else this.#store.writeTree({ name: getTreeName(sessionTree), changeToken, logs }, rows)
      readErrorsByTree.set(sessionTree, readErrors)
      this.#options.onProgress?.(readErrorsByTree.size, tasks.length)
    })
    return readErrorsByTree
  }

  #saveUsage(history: UsageHistory, entries: Map<string, UsageHistoryEntry>, trees: IndexedTree[]): void {
    const sessions = trees.flatMap(({ key, changeToken, logs }) => {
      const token = changeToken ? `${SOURCE_CHECKSUM} ${crc32(changeToken)}` : `saved at ${Date.now()}`
      if (changeToken && logs.every(({ info }) => entries.get(info.id)?.changeToken === token)) return []
      return (this.#getSessionsByTree().get(key) ?? []).map((session) => ({
        ...session,
        changeToken: token,
        lastEventAt: session.lastEventAt ?? 0,
        project: this.#projects.findProjectName(session, session.root),
      }))
    })
    try {
      if (sessions.length > 0) history.saveSessions(sessions, this.#database)
    } catch {
      // The home directory may be read-only. The logs still exist, so this report is complete.
    }
  }

  /** Returns a tree for each deleted session that may have events in `range`. */
  #restoreDeletedSessions(history: UsageHistory, entries: Map<string, UsageHistoryEntry>, range: TimeRange) {
    const { home, config } = this.#options
    const predecessors = this.query<{ id: string; createdAt: number }>(
      'SELECT id, createdAt FROM sessions WHERE hasPredecessor',
    ).map((session) => getPredecessor(home, session))
    return [...listDeletedSessions(home, entries.values(), this.#existingIds, range.from), ...predecessors].map(
      (session) => {
        const { key, changeToken } = session
        const name = DELETED_PREFIX + key
        if (this.#store.trees.get(name)?.changeToken !== changeToken)
          this.#store.writeTree({ name, changeToken, logs: [] }, restoreDeletedSession(session, history, config))
        return this.#store.trees.get(name) as IndexedTree
      },
    )
  }
}

/**
 * Calls `useIndex` with the index of `options.home`. If the index file is unusable, for example because the directory
 * is read-only or full, calls it with an index in memory. It may therefore be called twice.
 */
export async function withSessionIndex<Result>(
  options: IndexOptions,
  useIndex: (index: SessionIndex) => Promise<Result>,
): Promise<Result> {
  const { home, source } = options
  const useDatabase = (database: DatabaseSync) => useIndex(new SessionIndex(database, options))
  if (!source && [getSessionsDirectory(home), getCacheDirectory(home)].some((path) => existsSync(path))) {
    try {
      return await withIndexFile(home, SOURCE_CHECKSUM, useDatabase)
    } catch (error) {
      const { code, syscall } = error as NodeJS.ErrnoException
      if (code !== 'ERR_SQLITE_ERROR' && !syscall) throw error
    }
  }
  using database = openDatabase(':memory:')
  return await useDatabase(database)
}
