// Replays one session tree into the rows of the index tables.

import { createAuditSubscriber } from '../audit/auditor.ts'
import type { Config } from '../config/index.ts'
import type { TokenUsage } from '../dsh/events.ts'
import type { Pricer, RouteSettings } from '../pricing/index.ts'
import { type ReplayOptions, replaySessionTree } from '../replay/replay.ts'
import type { SessionTree } from '../replay/session-trees.ts'
import { toStoredRows } from './stored-tables.ts'
import { createRowAppender, type SessionTreeRows } from './table.ts'
import { INDEX_TABLES } from './tables/index.ts'

export interface ExtractedTree {
  rows: SessionTreeRows
  /** A message for each log that could not be read in full. */
  readErrors: string[]
}

export async function extractRows(
  sessionTree: SessionTree,
  tableNames: readonly string[],
  config: Config,
  yieldToEventLoop?: ReplayOptions['yieldToEventLoop'],
): Promise<ExtractedTree> {
  const routeSettingsByUsage = new WeakMap<TokenUsage, RouteSettings>()
  const price: Pricer = (request, usage) => {
    if (request.routeSettings) routeSettingsByUsage.set(usage, request.routeSettings)
    return config.price(request, usage)
  }
  const context = {
    sessionTree,
    auditSettings: config.audit,
    getRouteSettings: (usage: TokenUsage) => routeSettingsByUsage.get(usage),
  }
  const sessionIndexes = new Map(sessionTree.map(({ info }, index) => [info.id, index]))
  const tables = INDEX_TABLES.filter(({ name }) => tableNames.includes(name))
  const rows: SessionTreeRows = {}
  const writers = tables.map((table) => {
    const appendRow = createRowAppender(table, rows)
    return table.createWriter(({ info }, row) => appendRow(sessionIndexes.get(info.id) ?? 0, row), context)
  })
  const subscribers = writers.map(({ subscriber }) => subscriber)
  if (tables.some(({ onDemand }) => onDemand === 'audit')) subscribers.unshift(createAuditSubscriber(config.audit))
  const detail = tables.find(({ parseMode }) => parseMode)?.parseMode
  const readErrors = await replaySessionTree(
    sessionTree,
    subscribers,
    { ...config, price },
    { yieldToEventLoop, detail },
  )
  for (const writer of writers) writer.finish?.()
  return { rows: toStoredRows(rows), readErrors }
}
