// Renders the session list, from which the user selects a session to audit.

import { shortenSessionId } from '../../dsh/session-ids.ts'
import type { StoredSession } from '../../dsh/source.ts'
import { ESTIMATE_NOTE, formatCost, formatEstimate, formatPriceNote, getColumnDecimals } from '../../pricing/format.ts'
import type { PageFormat, ReportFormat } from '../../render/formats.ts'
import { renderHtmlPage } from '../../render/html.ts'
import { formatJson, type ReportTable, renderMarkdownBlock, renderTextBlock } from '../../render/page.ts'
import { formatIsoMinute, type TimeZone } from '../../util/calendar.ts'
import { formatIsoTime, formatUtcTime } from '../../util/format.ts'
import { formatUnannotatedNote } from '../metadata.ts'
import { formatTurnEndReason } from '../turn-end-reason.ts'
import { isCostLowerBound } from '../usage-totals.ts'
import type { ListedSessionTree } from './query.ts'

/** Below this width, the year and the directory are omitted to leave space for the title. */
const MIN_WIDE_LAYOUT_WIDTH = 110

const describeSession = ({ info: { id, createdAt, cwd, parentId, subagent }, file, live }: StoredSession) => ({
  id,
  kind: subagent ? 'subagent' : parentId ? 'fork' : 'session',
  startedAt: formatIsoTime(createdAt),
  modifiedAt: formatIsoTime(file?.modifiedAt),
  cwd,
  parentId,
  bytes: file?.isSizeEstimated ? undefined : file?.bytes,
  live,
})

function renderTable(
  table: ReportTable,
  footnotes: (string | false | undefined)[],
  format: PageFormat,
  maxWidth?: number,
): string {
  if (format === 'html') {
    const sentences = footnotes.flatMap((sentence) => (sentence ? { sentence } : []))
    return renderHtmlPage([{ heading: 'Sessions', blocks: [table, ...sentences] }])
  }
  if (table.rows.length === 0) return 'No sessions.'
  const lines = format === 'markdown' ? renderMarkdownBlock(table) : renderTextBlock(table, maxWidth)
  return [lines, footnotes.filter(Boolean)].flatMap((part) => (part.length > 0 ? part.join('\n') : [])).join('\n\n')
}

/**
 * Renders the list from session headers only, as inside dsh. `total` is the session count if `sessions` is truncated.
 */
export function renderSessionList(
  sessions: readonly StoredSession[],
  format: ReportFormat,
  total = sessions.length,
): string {
  const descriptions = sessions.map(describeSession)
  if (format === 'json') return formatJson(descriptions)
  const rows = descriptions.map(({ id, kind, startedAt = '', cwd = '', live }) => [
    id,
    formatUtcTime(startedAt),
    live ? `${kind}, live` : kind,
    cwd,
  ])
  const footnote = total > rows.length && `The latest ${rows.length} of ${total}.`
  return renderTable({ columns: ['Session', 'Started', 'Kind', 'Directory'], rows }, [footnote], format)
}

/** Each subagent follows its root session and has no totals of its own, so that no cost is counted twice. */
export const formatSessionTreesAsJson = (listedTrees: readonly ListedSessionTree[]) =>
  formatJson(
    listedTrees.flatMap(({ sessionTree: [root, ...subagents], readErrors, ...summary }) => {
      const {
        title,
        ending,
        errorType,
        cost,
        estimatedCost,
        unpricedTokens,
        unpricedSearches,
        failedSearches,
        warnings,
      } = summary
      const totals = {
        cost,
        estimatedCost,
        unpricedTokens,
        unpricedSearches,
        failedSearches,
        warnings: warnings.length,
        warningRules: [...new Set(warnings)],
        unannotated: !summary.isAnnotated || undefined,
      }
      return [
        { ...describeSession(root), title, ending, errorType, ...totals, partial: readErrors.length > 0 || undefined },
        ...subagents.map(describeSession),
      ]
    }),
  )

export interface SessionListLayout {
  format: PageFormat
  zone: TimeZone
  /** The terminal width. Undefined if the output is not a terminal. */
  maxWidth?: number
  hasMore: boolean
}

export function renderSessionTrees(
  listedTrees: readonly ListedSessionTree[],
  { format, zone, maxWidth, hasMore }: SessionListLayout,
): string {
  const isNarrow = maxWidth !== undefined && maxWidth < MIN_WIDE_LAYOUT_WIDTH
  const decimals = getColumnDecimals(listedTrees.map(({ cost }) => cost))
  const hasEstimates = listedTrees.some(({ estimatedCost }) => estimatedCost)
  const rows = listedTrees.map(({ sessionTree, readErrors, ...summary }) => {
    const { id, cwd = '' } = sessionTree[0].info
    const { title, cost, priceLists, warnings } = summary
    const isLowerBound = priceLists.length > 0 && (readErrors.length > 0 || isCostLowerBound(summary))
    return [
      maxWidth === undefined ? id : shortenSessionId(id),
      formatIsoMinute(zone.toWallTime(summary.lastEventAt)).slice(isNarrow ? 5 : 0),
      formatTurnEndReason(summary),
      { formatted: formatCost(cost, isLowerBound, decimals) },
      ...(hasEstimates ? [{ formatted: formatEstimate(summary.estimatedCost) }] : []),
      [...new Set(warnings)].join(', '),
      ...(isNarrow ? [title ?? cwd] : [title ?? '', cwd]),
    ]
  })
  const fixedColumns = ['Session', 'Last active', 'Ended', 'Cost', ...(hasEstimates ? ['Estimate'] : [])]
  const columns = [...fixedColumns, 'Warnings', 'Title', ...(isNarrow ? [] : ['Directory'])]
  const truncatable = [0, 1, 2].map((offset) => fixedColumns.length + offset)
  const footnotes = [
    formatUnannotatedNote(listedTrees.filter(({ isAnnotated }) => !isAnnotated).length),
    formatPriceNote(listedTrees.flatMap(({ priceLists }) => priceLists)),
    hasEstimates && ESTIMATE_NOTE,
    hasMore && `These are the latest ${rows.length}; --all shows the rest.`,
  ]
  return renderTable({ columns, rows, truncatable }, footnotes, format, maxWidth)
}
