// The sums of `request_sources` for each source and quarter hour. Unlike the other rollups, it splits each row.

import type { ContextSource } from '../dsh/context-messages.ts'
import type { SourceShare } from '../session/context/cost-attributor.ts'
import { ATTRIBUTION_COLUMNS, createGroupFinder } from './rollup.ts'
import { RollupGroup } from './rollup-group.ts'
import { type DerivedTable, getColumnOffset, type StoredRow } from './table.ts'
import { requestSourcesTable } from './tables/request-sources.ts'

const KEY_COLUMNS = [...ATTRIBUTION_COLUMNS, 'currency', 'estimateCurrency']

/** The values of a `SourceShare` after its id, followed by the request count. */
export const SHARE_SUM_COLUMNS = [
  'cost',
  'cacheReadTokens',
  'cacheWriteTokens',
  'inputTokens',
  'outputTokens',
  'unpricedTokens',
  'requests',
]

/** The names by which reports group a source. */
export interface SourceNames {
  source: string
  /** Set for the results of a tool, and empty if that tool does not exist. */
  tool?: string
}

export const getSourceNames = ({ kind, name, tool }: ContextSource): SourceNames => ({
  source: name === undefined ? kind : `${kind}:${name}`,
  tool: kind === 'tool_results' ? (tool ?? '') : tool,
})

/** Calls `onShare` with the values of `SHARE_SUM_COLUMNS`. A request counts once for each distinct `source`. */
export function visitShares(
  shares: readonly SourceShare[],
  namesById: readonly SourceNames[],
  onShare: (names: SourceNames, values: number[]) => void,
): void {
  const countedSources = new Set<string>()
  for (const [id, cost, cacheRead, cacheWrite, input, output, unpriced] of shares) {
    const names = namesById[id] as SourceNames
    // A search fee has no tokens, and is not a request.
    const isCounted = !countedSources.has(names.source) && cacheRead + cacheWrite + input + output > 0
    countedSources.add(names.source)
    onShare(names, [cost, cacheRead, cacheWrite, input, output, unpriced, Number(isCounted)])
  }
}

const findGroup = createGroupFinder(requestSourcesTable, KEY_COLUMNS)
const SHARES_OFFSET = getColumnOffset(requestSourcesTable, 'shares')
const SOURCES_OFFSET = getColumnOffset(requestSourcesTable, 'sources')

function rollUpShares(sourceRows: StoredRow[]): StoredRow[] {
  const namesBySession = new Map<unknown, SourceNames[]>()
  const rows: StoredRow[] = []
  const rootGroup = new RollupGroup(rows)
  // The last row of each session has its sources.
  for (const row of sourceRows.toReversed()) {
    const [session] = row
    if (row[SOURCES_OFFSET] !== null) {
      namesBySession.set(session, JSON.parse(String(row[SOURCES_OFFSET])).map(getSourceNames))
      continue
    }
    const group = findGroup(rootGroup, row)
    visitShares(JSON.parse(String(row[SHARES_OFFSET])), namesBySession.get(session) ?? [], (names, addends) =>
      group
        .getSubgroup(names.source)
        .getSubgroup(names.tool ?? null)
        .addValues(addends),
    )
  }
  return rows
}

export const sourcesRollup: DerivedTable = {
  name: 'source_shares_rollup',
  source: requestSourcesTable,
  columns: Object.fromEntries([
    ['time', 'INTEGER'],
    ...[...KEY_COLUMNS, 'source', 'tool'].map((name) => [name, 'TEXT']),
    ...SHARE_SUM_COLUMNS.map((name) => [name, 'REAL']),
  ]),
  deriveRows: rollUpShares,
}
