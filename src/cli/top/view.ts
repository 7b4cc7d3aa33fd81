// Renders the host stats and the agents for a given terminal width.

import { formatCost, formatPriceNote, getColumnDecimals } from '../../pricing/format.ts'
import { Money } from '../../pricing/money.ts'
import { renderTextBlock, type TableCell, toPlainText } from '../../render/page.ts'
import { getDisplayWidth, joinIntoLines, padToWidth, truncateToWidth, wrapText } from '../../render/width.ts'
import { isUserWait } from '../../session/types.ts'
import { formatCount, formatDuration } from '../../util/format.ts'
import type { SessionLogs } from './logs.ts'
import type { AgentSnapshot, HostStat, TopSnapshot } from './snapshot.ts'

export interface StyledLine {
  text: string
  style?: 'bold' | 'dim' | 'red' | 'yellow'
}

type SessionLogsView = Pick<SessionLogs, 'sessions' | 'problem'>

/** Below this width, each agent is rendered as a multi-line card instead of a table row. */
const MIN_TABLE_WIDTH = 100
const IDLE = 'idle'

export const renderMessage = (message: string, width: number, style?: StyledLine['style']): StyledLine[] =>
  wrapText(toPlainText(message), width).map((text) => ({ text: truncateToWidth(text, width), style }))

export function renderView(snapshot: TopSnapshot, logs: SessionLogsView, width: number): StyledLine[] {
  const { host, uptimeMs, running, idle, hostStats, failedPlugins } = snapshot
  const decimals = getColumnDecimals(snapshot.agents.map(({ id }) => getSubtreeCost(id, logs).amounts))
  const agents = sortAgentTree(snapshot.agents, logs).map(({ agent, depth }) =>
    buildAgentRow(agent, depth, snapshot.now, logs, decimals),
  )
  const unlistedCount = running + idle - agents.length
  const health = [...hostStats.map(formatHostStat), ...failedPlugins.map((name) => `plugin ${name} FAILED`)]
  const isUnhealthy = failedPlugins.length > 0 || hostStats.some(({ isAboveThreshold }) => isAboveThreshold)
  const summary = [`dsh on ${host}`, `up ${formatElapsed(uptimeMs)}`, `${running} running, ${idle} idle`]
  const renderParagraph = (parts: string[], style?: StyledLine['style']) =>
    joinIntoLines(parts.map(toPlainText), ' · ', width).map((text) => ({ text, style }))
  const prices = formatPriceNote([...logs.sessions.values()].flatMap(({ priceLists }) => [...priceLists]))
  const lines: StyledLine[] = [
    ...renderParagraph(summary, 'bold'),
    ...renderParagraph(health, isUnhealthy ? 'red' : undefined),
    { text: '' },
    ...(agents.length === 0 ? [] : width >= MIN_TABLE_WIDTH ? renderTable(agents, width) : renderCards(agents, width)),
    ...renderParagraph(running + idle === 0 ? ['No agents.'] : [], 'dim'),
    ...renderParagraph(unlistedCount > 0 ? [`${formatCount(unlistedCount, 'agent')} not listed`] : [], 'dim'),
    ...(prices ? [{ text: '' }, ...renderMessage(prices, width, 'dim')] : []),
    ...(logs.problem ? renderMessage(`No titles or costs: ${logs.problem}`, width, 'red') : []),
  ]
  return lines.map(({ text, style }) => ({ text: truncateToWidth(text, width), style }))
}

const formatHostStat = ({ name, value, unit, isAboveThreshold }: HostStat) =>
  `${name} ${unit === 'ms' ? formatDuration(value) : formatRoundedPercent(value)}${isAboveThreshold ? ' HIGH' : ''}`

const formatRoundedPercent = (ratio: number) => `${Math.round(ratio * 100)}%`

/** Uses whole seconds, because tenths would flicker. */
const formatElapsed = (ms: number) => (ms < 60_000 ? `${Math.max(0, Math.floor(ms / 1000))} s` : formatDuration(ms))

/** Orders agents depth-first. Siblings that wait for the user come first, then running ones, then the most recent. */
function sortAgentTree(
  agents: AgentSnapshot[],
  { sessions }: SessionLogsView,
): { agent: AgentSnapshot; depth: number }[] {
  const liveIds = new Set(agents.map(({ id }) => id))
  // A subagent whose parent has ended is attached to its nearest live ancestor.
  const parents = new Map<string, string | undefined>()
  for (const [id, { parentId = '' }] of sessions) {
    parents.set(id, liveIds.has(parentId) ? parentId : parents.get(parentId))
  }
  const childrenByParentId = Map.groupBy(agents, ({ id }) => parents.get(id))
  const getPriority = (agent: AgentSnapshot): number =>
    Math.max(
      isUserWait(agent.waitsOn) ? 2 : Number(agent.running),
      ...(childrenByParentId.get(agent.id) ?? []).map(getPriority),
    )
  const getSortTime = (agent: AgentSnapshot) =>
    agent.running ? (sessions.get(agent.id)?.createdAt ?? 0) : agent.waitingSince
  const flattenSubtree = (parentId: string | undefined, depth: number): ReturnType<typeof sortAgentTree> =>
    (childrenByParentId.get(parentId) ?? [])
      .sort((a, b) => getPriority(b) - getPriority(a) || getSortTime(b) - getSortTime(a) || a.id.localeCompare(b.id))
      .flatMap((agent) => [{ agent, depth }, ...flattenSubtree(agent.id, depth + 1)])
  return flattenSubtree(undefined, 0)
}

type AgentRow = ReturnType<typeof buildAgentRow>

function buildAgentRow(agent: AgentSnapshot, depth: number, now: number, logs: SessionLogsView, decimals: number) {
  const logSummary = logs.sessions.get(agent.id)
  const session = agent.id.replace(/^session-/, '').slice(0, 8)
  // Log writes lag, so the last logged call may not be the one that the agent is waiting on now.
  const call = logSummary?.wait?.since === agent.waitingSince ? logSummary.wait.call : undefined
  const { amounts, isLowerBound } = getSubtreeCost(agent.id, logs)
  const style: StyledLine['style'] = isUserWait(agent.waitsOn)
    ? 'yellow'
    : agent.warnings.length > 0
      ? 'red'
      : agent.running
        ? undefined
        : 'dim'
  return {
    depth,
    style,
    session,
    title: toPlainText(`${depth > 0 ? `${'  '.repeat(depth - 1)}└ ` : ''}${logSummary?.title ?? session}`),
    call,
    waitsOn: agent.waitsOn === 'prompt' ? IDLE : toPlainText(call ? `${agent.waitsOn} · ${call}` : agent.waitsOn),
    waited: formatElapsed(now - agent.waitingSince),
    skill: toPlainText(agent.skill ?? (agent.running ? logSummary?.skill : undefined) ?? ''),
    context: agent.contextFill === undefined ? '' : formatRoundedPercent(agent.contextFill),
    cost: toPlainText(formatCost(amounts, isLowerBound, decimals)),
    warnings: toPlainText(agent.warnings.join(', ')),
  }
}

/** Returns the cost of session `id` and all its subagents, including those that have ended. */
function getSubtreeCost(id: string, { sessions }: SessionLogsView) {
  const [ids, total] = [new Set([id]), new Money()]
  let isPartial = false
  for (const [sessionId, { parentId = '', cost, costIsPartial }] of sessions) {
    if (sessionId !== id && !ids.has(parentId)) continue
    ids.add(sessionId)
    total.addAll(cost)
    isPartial ||= costIsPartial
  }
  const { amounts } = total
  return { amounts, isLowerBound: isPartial && Object.keys(amounts).length > 0 }
}

const COLUMNS: {
  heading: string
  key: Exclude<keyof AgentRow, 'depth' | 'style' | 'call'>
  kind?: 'elastic' | 'figure'
}[] = [
  { heading: 'Agent', key: 'title', kind: 'elastic' },
  { heading: 'Waits on', key: 'waitsOn', kind: 'elastic' },
  { heading: 'For', key: 'waited', kind: 'figure' },
  { heading: 'Skill', key: 'skill', kind: 'elastic' },
  { heading: 'Context', key: 'context', kind: 'figure' },
  { heading: 'Cost', key: 'cost', kind: 'figure' },
  { heading: 'Session', key: 'session' },
  { heading: 'Warnings', key: 'warnings', kind: 'elastic' },
]

function renderTable(agents: AgentRow[], width: number): StyledLine[] {
  const columns = COLUMNS.filter(({ key }) => agents.some((agent) => agent[key] !== ''))
  const block = {
    columns: columns.map(({ heading }) => heading),
    rows: agents.map((agent) =>
      columns.map(({ key, kind }): TableCell => (kind === 'figure' ? { formatted: agent[key] } : agent[key])),
    ),
    truncatable: columns.flatMap(({ kind }, index) => (kind === 'elastic' ? [index] : [])),
  }
  return renderTextBlock(block, width).map((text, index) => ({
    text,
    style: index === 0 ? 'bold' : agents[index - 1]?.style,
  }))
}

function renderCards(agents: AgentRow[], width: number): StyledLine[] {
  const justifyLine = (left: string, right: string) => {
    const leftWidth = Math.max(1, width - getDisplayWidth(right) - 2)
    return `${padToWidth(truncateToWidth(left, leftWidth), leftWidth)}  ${right}`
  }
  const costWidth = Math.max(...agents.map(({ cost }) => getDisplayWidth(cost)))
  return agents.flatMap(({ depth, style, title, cost, call, waitsOn, waited, skill, warnings }) => {
    const indent = '  '.repeat(depth + 1)
    // Cards have no column headings, so a single word such as "model" needs the "waits on" prefix.
    const wait = call ? waitsOn : `waits on ${waitsOn}`
    const texts =
      waitsOn === IDLE
        ? [justifyLine(title, `${IDLE}  ${padToWidth(cost, costWidth, true)}`)]
        : [justifyLine(title, cost), justifyLine(indent + wait, waited)]
    if (skill) texts.push(`${indent}skill ${skill}`)
    if (warnings) texts.push(`${indent}! ${warnings}`)
    return texts.map((text) => ({ text, style }))
  })
}
