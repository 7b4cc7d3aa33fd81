// Selects the session trees of the session list, with the totals of each.

import type { SelectedTree, SessionIndex } from '../../index/session-index.ts'
import type { CurrencyAmounts } from '../../pricing/money.ts'
import type { PriceListName } from '../../pricing/types.ts'
import { getLastActiveTime, listSessionTrees } from '../../replay/session-trees.ts'
import { getOrCreate } from '../../util/maps.ts'
import { addRequestSums, PRICE_COLUMNS, REQUEST_ROLLUP_SUMS, type RequestSums } from '../request-sums.ts'
import type { TurnEndReason } from '../turn-end-reason.ts'
import { type SearchCounts, UsageAccumulator } from '../usage-totals.ts'

/** `title` and `ending` are those of the root session. The other fields include its subagents. */
export interface ListedSessionTree extends SelectedTree, TurnEndReason, SearchCounts {
  title?: string
  lastEventAt: number
  /** False if a turn ran without the plugin, so that `cost` omits its unlogged requests. */
  isAnnotated: boolean
  cost: CurrencyAmounts
  estimatedCost?: CurrencyAmounts
  unpricedTokens: number
  priceLists: PriceListName[]
  /** The rule id of each active warning. */
  warnings: string[]
}

export interface SessionListQuery {
  /** The minimum time of the last event. */
  from: number
  isFailedOnly: boolean
  limit: number
}

/** SQLite takes the other columns from the row that has the maximum. */
const LAST_TURNS = `
  SELECT tree, max(sequence), ending, iif(ending = 'error', errorType, NULL) AS errorType
  FROM turns WHERE session = 0 GROUP BY tree`

function queryTotals(index: SessionIndex, trees: readonly SelectedTree[]): ListedSessionTree[] {
  const queryByTree = <Row>(sql: string) => Map.groupBy(index.query<Row & { tree: number }>(sql), ({ tree }) => tree)
  const sessions = queryByTree<{ title?: string; lastEventAt: number; isAnnotated: number }>(`
    SELECT tree, max(iif(session = 0, title, NULL)) AS title, max(coalesce(lastEventAt, createdAt, 0)) AS lastEventAt,
      min(isAnnotated) AS isAnnotated
    FROM sessions GROUP BY tree`)
  const lastTurns = queryByTree<TurnEndReason>(LAST_TURNS)
  const warnings = queryByTree<{ rule: string }>(
    "SELECT tree, rule FROM findings WHERE isActive AND severity = 'warning' ORDER BY tree, sequence",
  )
  const usageByTree = new Map<number, UsageAccumulator>()
  const getUsage = (tree: number) => getOrCreate(usageByTree, tree, () => new UsageAccumulator())
  const usageQuery = `SELECT tree, ${REQUEST_ROLLUP_SUMS} FROM requests_rollup GROUP BY tree, ${PRICE_COLUMNS}`
  for (const sums of index.query<RequestSums & { tree: number }>(usageQuery)) addRequestSums(getUsage(sums.tree), sums)

  return trees.map((tree) => {
    const { title, lastEventAt = 0, isAnnotated } = sessions.get(tree.key)?.[0] ?? {}
    const { ending, errorType } = lastTurns.get(tree.key)?.[0] ?? {}
    const { totals, priceLists } = getUsage(tree.key)
    const rules = warnings.get(tree.key)?.map(({ rule }) => rule) ?? []
    return {
      ...tree,
      ...totals,
      title,
      lastEventAt,
      isAnnotated: isAnnotated !== 0,
      ending,
      errorType,
      priceLists: [...priceLists],
      warnings: rules,
    }
  })
}

/** Returns the matching trees, most recently active first. Indexes them in batches, and stops at `limit`. */
export async function querySessionList(index: SessionIndex, { from, isFailedOnly, limit }: SessionListQuery) {
  const sessionTrees = listSessionTrees(index.source, from)
  const rows: ListedSessionTree[] = []
  for (let batchSize = limit + 1; ; batchSize *= 2) {
    // The wrapper has no `return` method, so `take` leaves the generator open.
    const batch = [...Iterator.from({ next: () => sessionTrees.next() }).take(batchSize)]
    const oldestTree = batch.at(-1)
    if (!oldestTree) break
    for (const row of queryTotals(index, await index.selectTrees(batch, ['turns', 'findings']))) {
      // Copying a dsh home, or opening a session in dsh, makes a log's modification time later than its last event.
      if (row.lastEventAt < from) continue
      if (!isFailedOnly || row.warnings.length > 0 || row.readErrors.length > 0) rows.push(row)
    }
    rows.sort((a, b) => b.lastEventAt - a.lastEventAt)
    // The trees arrive in order of modification time, which is an upper bound of the time of their last event.
    if (rows.length > limit && (rows[limit - 1]?.lastEventAt ?? 0) >= getLastActiveTime(oldestTree)) break
  }
  const unlistedLogs = index.source.unreadable.filter(({ modifiedAt }) => modifiedAt >= from)
  return { rows: rows.slice(0, limit), hasMore: rows.length > limit, unlistedLogs }
}
