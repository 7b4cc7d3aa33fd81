// Restores the usage of deleted sessions from the usage history, which has what a report has read, and from the
// annotations, which also have the requests since then.

import { statSync } from 'node:fs'
import { getAnnotationKey, getAnnotationPath, listAnnotationFiles } from '../annotations/paths.ts'
import { readAnnotationRecords } from '../annotations/reader.ts'
import type { RecordedUsage } from '../annotations/records.ts'
import {
  buildSessionAnnotations,
  findRouteSettings,
  type SessionAnnotations,
} from '../annotations/session-annotations.ts'
import type { Config } from '../config/index.ts'
import { WEB_SEARCH_ROUTE } from '../dsh/vendors.ts'
import { computeCacheMissCost } from '../pricing/index.ts'
import { priceBilledSearch } from '../session/searches.ts'
import { toStoredRows } from './stored-tables.ts'
import { createRowAppender, type SessionTreeRows } from './table.ts'
import { productivityTable } from './tables/productivity.ts'
import { type RequestRow, requestsTable, setPriceColumns, toSearchRow } from './tables/requests.ts'
import { sessionsTable } from './tables/sessions.ts'
import type { UsageHistory, UsageHistoryEntry } from './usage-history.ts'

export interface DeletedSession {
  /** The hash of the session's id. */
  key: string
  changeToken: string
  /** Set if the session is in the usage history. */
  historyId?: string
  annotationPath?: string
  /** Set if an existing session has reused the id: its creation time. */
  replacedAt?: number
}

/** Returns the deleted session, or sessions, whose id the existing session has reused. */
export function getPredecessor(home: string, { id, createdAt }: { id: string; createdAt: number }): DeletedSession {
  const annotationPath = getAnnotationPath(home, id)
  return { key: getAnnotationKey(id), changeToken: `before ${createdAt}`, annotationPath, replacedAt: createdAt }
}

/** Returns the sessions that are not in `existingIds` and may have events at or after `from`. */
export function listDeletedSessions(
  home: string,
  entries: Iterable<UsageHistoryEntry>,
  existingIds: ReadonlySet<string | undefined>,
  from: number,
): DeletedSession[] {
  const sessions = new Map<string, DeletedSession & { lastEventAt: number }>()
  for (const { id, changeToken, lastEventAt } of entries) {
    const key = !existingIds.has(id) && getAnnotationKey(id)
    if (key) sessions.set(key, { key, changeToken, historyId: id, lastEventAt })
  }
  for (const [key, annotationPath] of listAnnotationFiles(home, existingIds)) {
    const stats = statSync(annotationPath, { throwIfNoEntry: false })
    if (!stats) continue
    const { changeToken = '', historyId, lastEventAt = 0 } = sessions.get(key) ?? {}
    sessions.set(key, {
      key,
      changeToken: `${changeToken} ${stats.size}:${stats.mtimeMs}`,
      historyId,
      annotationPath,
      lastEventAt: Math.max(lastEventAt, stats.mtimeMs),
    })
  }
  return [...sessions.values()].filter(({ lastEventAt }) => lastEventAt >= from)
}

/** Returns the index rows of a deleted session, with the prices of `config`. */
export function restoreDeletedSession(
  { key, historyId, annotationPath, replacedAt = Infinity }: DeletedSession,
  history: UsageHistory,
  config: Config,
): SessionTreeRows {
  const stored = historyId === undefined ? undefined : history.readSession(historyId)
  const records = (annotationPath === undefined ? [] : readAnnotationRecords(annotationPath, true)).filter((record) =>
    record.type === 'usage' && record.createdAt !== undefined
      ? record.createdAt !== replacedAt
      : record.time < replacedAt,
  )
  const annotations = buildSessionAnnotations(records)
  const usageRecords = [
    ...new Map(records.filter((record) => record.type === 'usage').map((record) => [record.id, record])).values(),
  ]
  const recordedRows = [
    ...usageRecords.flatMap(({ items }) => items),
    ...annotations.requests.map(({ request }) => request),
  ].map((item) => toRequestRow(item, annotations))
  const requests = mergeRequestRows(stored?.requests ?? [], recordedRows)
  const { sessionId = key, rootId = sessionId, project } = usageRecords.at(-1) ?? {}

  const rows: SessionTreeRows = {}
  createRowAppender(sessionsTable, rows)(0, {
    id: sessionId,
    rootId,
    isSubagent: rootId !== sessionId,
    isAnnotated: usageRecords.length > 0 && annotations.periods.every(({ observesRequests }) => observesRequests),
    project: project ?? annotations.periods.find(({ repository }) => repository)?.repository,
    ...stored?.session,
    lastEventAt: requests.reduce(
      (last, { time }) => Math.max(last, Number(time)),
      Number(stored?.session.lastEventAt ?? 0),
    ),
    isDeleted: true,
    hasUnreadRequests: !new Set(requests).isSubsetOf(new Set(stored?.requests)),
  })
  const appendRequest = createRowAppender(requestsTable, rows)
  for (const row of requests) appendRequest(0, priceRequest(row, config))
  const appendProductivity = createRowAppender(productivityTable, rows)
  for (const row of stored?.productivity ?? []) appendProductivity(0, row)
  return toStoredRows(rows)
}

function toRequestRow(item: RecordedUsage, { routes }: SessionAnnotations): RequestRow {
  const { end: time, purpose, route, servedModel, skill, usage, cacheMiss, search } = item
  const routeSettings = findRouteSettings(routes, { route: search ? WEB_SEARCH_ROUTE : route, end: time })
  const row = { time, skill, routeSettings: routeSettings && JSON.stringify(routeSettings) }
  if (search) return { ...toSearchRow(search), ...row }
  return {
    ...row,
    purpose,
    provider: route.provider,
    model: servedModel ?? route.model,
    requestedModel: servedModel && route.model,
    inputTokens: usage?.input,
    cacheReadTokens: usage?.cacheRead,
    cacheWriteTokens: usage?.cacheWrite,
    outputTokens: usage?.output,
    missCause: cacheMiss?.cause,
    missTokens: cacheMiss?.tokens,
  }
}

const getRequestKey = ({ time, inputTokens, cacheReadTokens, outputTokens, searchCount }: RequestRow) =>
  [time, inputTokens, cacheReadTokens, outputTokens, searchCount].join()

/** Returns `storedRows`, which have more columns, and the `recordedRows` that are not among them. */
function mergeRequestRows(storedRows: RequestRow[], recordedRows: RequestRow[]): RequestRow[] {
  const unmatchedRows = Map.groupBy(storedRows, getRequestKey)
  const newRows = recordedRows.filter((row) => !unmatchedRows.get(getRequestKey(row))?.shift())
  // A report stores a request that is still in flight as a row without usage, which a recorded row then supersedes.
  const [placeholder] = [...unmatchedRows.values()]
    .flat()
    .filter(({ purpose }) => purpose === undefined)
    .slice(-1)
  const isSuperseded = (row: RequestRow) =>
    row === placeholder &&
    row.inputTokens === undefined &&
    newRows.some(({ time, purpose }) => purpose === undefined && Number(time) >= Number(row.time))
  return [...storedRows.filter((row) => !isSuperseded(row)), ...newRows]
}

function priceRequest(row: RequestRow, { price, priceSearch }: Config): RequestRow {
  const { time, provider, model, requestedModel, inputTokens, missTokens, searchCount } = row
  const routeSettings = row.routeSettings && JSON.parse(row.routeSettings)
  if (searchCount !== undefined) {
    const search = {
      provider: model ?? '',
      requestCount: Number(searchCount),
      skill: row.skill,
      isFailed: row.errorType !== undefined,
    }
    return { time, ...toSearchRow(priceBilledSearch(search, Number(time), routeSettings, priceSearch)) }
  }
  if (inputTokens === undefined) return row
  const usage = {
    input: Number(inputTokens),
    output: Number(row.outputTokens),
    cacheRead: Number(row.cacheReadTokens ?? 0),
    cacheWrite: Number(row.cacheWriteTokens ?? 0),
  }
  const request = {
    route: { provider, model: requestedModel ?? model },
    servedModel: requestedModel && model,
    routeSettings,
    end: Number(time),
  }
  const pricing = price(request, usage)
  const missCost = missTokens === undefined ? undefined : computeCacheMissCost(pricing.cost, Number(missTokens), usage)
  setPriceColumns(row, { usage, ...pricing }, missCost)
  return row
}
