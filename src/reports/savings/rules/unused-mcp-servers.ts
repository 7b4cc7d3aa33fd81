// MCP servers whose tool definitions were sent, and that were never called.

import { getMcpServerAdvice } from '../../../dsh/cost-advice.ts'
import { selectRollup } from '../../../index/rollup.ts'
import { productivityRollup, toolCallsRollup } from '../../../index/rollups.ts'
import { formatCompactNumber, formatCount, formatPercent } from '../../../util/format.ts'
import { getSharePromptTokens, isStillOffered, removeShare, type SavingsContext, type SavingsRule } from '../rule.ts'

const MIN_REQUEST_COUNT = 20

/** Only `productivity` has the calls of deleted sessions. */
const selectUsedServers = ({ range }: SavingsContext) => `
  SELECT mcpServer FROM ${selectRollup(toolCallsRollup, range)}
  UNION SELECT mcpServer FROM ${selectRollup(productivityRollup, range)}
  UNION SELECT resourceServer FROM ${toolCallsRollup.name}`

export function createUnusedMcpServersRule(context: SavingsContext): SavingsRule {
  const usedServers = new Set(
    context.index.query<{ mcpServer?: string }>(selectUsedServers(context)).map((row) => row.mcpServer),
  )
  return {
    kind: 'unused_mcp_server',
    inputs: [...usedServers],
    onRequest(request, recordSaving) {
      const shares = request.shares.filter(([id]) => request.sources[id]?.kind === 'tool_definitions')
      const definitionTokens = shares.reduce((sum, share) => sum + getSharePromptTokens(share), 0)
      for (const share of shares) {
        const server = request.sources[share[0]]?.name
        if (server === undefined || usedServers.has(server)) continue
        recordSaving(server, ...removeShare(request, share), definitionTokens)
      }
    },
    describeAction(server, { requests, sessions, tokens, baseTokens, lastRequest }) {
      const definitionShare = tokens / baseTokens
      const isDominant = definitionShare > 0.5
      if (!isStillOffered(lastRequest.time, context) || (requests < MIN_REQUEST_COUNT && !isDominant)) return undefined
      return {
        action: `Disable the unused MCP server ${server}`,
        evidence:
          `It was never called in ${formatCount(requests, 'request')} of ${formatCount(sessions, 'session')}, and added ` +
          `${formatCompactNumber(Math.round(tokens / requests))} tokens to each: ${formatPercent(definitionShare)} of the tool definitions.`,
        change: getMcpServerAdvice(server),
        isAlwaysReported: isDominant,
      }
    },
  }
}
