// One row for each activity that has productivity counts, and for each MCP call.

import { getProductivityCounts, toMcpCall } from '../../productivity/index.ts'
import type { ModelCall } from '../../session/types.ts'
import { defineTable } from '../table.ts'
import { findBranch, getModelName, hasConversationPrompt } from './requests.ts'

export const productivityTable = defineTable({
  name: 'productivity',
  isPacked: true,
  columns: {
    time: 'INTEGER',
    /** `model`, `skill` and `purpose` are those of the latest request, which issued the work. */
    model: 'TEXT',
    skill: 'TEXT',
    purpose: 'TEXT',
    branch: 'TEXT',
    linesAdded: 'INTEGER',
    linesRemoved: 'INTEGER',
    uncountedEdits: 'INTEGER',
    commits: 'INTEGER',
    pullRequests: 'INTEGER',
    activeMs: 'INTEGER',
    mcpServer: 'TEXT',
    mcpFailed: 'INTEGER',
    mcpMs: 'INTEGER',
  },
  createWriter: (insertRow) => ({
    subscriber(session) {
      let request: ModelCall | undefined
      return {
        onActivity(activity) {
          if (activity.type === 'model-call-ended' && hasConversationPrompt(activity.call)) request = activity.call
          if (activity.type !== 'tool-ended' && activity.type !== 'worked') return
          const counts = getProductivityCounts(activity)
          const mcpCall = activity.type === 'tool-ended' ? toMcpCall(activity.call) : undefined
          if (!counts && !mcpCall) return
          const time = activity.type === 'worked' ? activity.time : activity.call.end
          insertRow(session, {
            time,
            branch: findBranch(session, time),
            model: request && getModelName(request),
            skill: request?.skill,
            purpose: request?.purpose,
            mcpServer: mcpCall?.server,
            mcpFailed: mcpCall?.failed,
            mcpMs: mcpCall?.ms,
            ...counts,
          })
        },
      }
    },
  }),
})
