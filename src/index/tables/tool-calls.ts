// One row for each tool call, including the calls that `run_code` makes.

import { measureText } from '../../dsh/content.ts'
import { getResourceServerName, LARGE_RESULT_LENGTH } from '../../dsh/context-messages.ts'
import { isFailure } from '../../dsh/failures.ts'
import { getMcpServerName } from '../../dsh/tools.ts'
import { defineTable } from '../table.ts'

export const toolCallsTable = defineTable({
  name: 'tool_calls',
  onDemand: 'alone',
  isPacked: true,
  columns: {
    /** The end of the call. */
    time: 'INTEGER',
    turn: 'INTEGER',
    step: 'INTEGER',
    /** NULL if the model called a tool that is not known to exist. */
    tool: 'TEXT',
    mcpServer: 'TEXT',
    /** The MCP server whose resources the call listed or read. */
    resourceServer: 'TEXT',
    /** 1 for a call that `run_code` made, whose result is not sent to the model. */
    isNested: 'INTEGER',
    errorType: 'TEXT',
    /** 0 for a success, and for an error that is not the tool's own failure, such as `aborted` or a nested call's. */
    isFailure: 'INTEGER',
    /** Excludes `approvalMs`. NULL if the end was not observed. */
    runMs: 'INTEGER',
    approvalMs: 'INTEGER',
    /** The size of the result's text, in UTF-16 code units and in UTF-8 bytes. */
    resultLength: 'INTEGER',
    resultBytes: 'INTEGER',
    /** 1 if `resultLength` exceeds `LARGE_RESULT_LENGTH`. */
    isLargeResult: 'INTEGER',
  },
  createWriter: (insertRow) => ({
    subscriber: (session) => ({
      onActivity(activity) {
        if (activity.type !== 'tool-ended') return
        const { end, turn, step, name, known, parent, errorType, runMs, approvalMs, result } = activity.call
        const resultSize = result && measureText(result)
        insertRow(session, {
          time: end,
          turn,
          step,
          tool: known ? name : undefined,
          mcpServer: known ? getMcpServerName(name) : undefined,
          resourceServer: getResourceServerName(name, activity.call.arguments),
          isNested: parent !== undefined,
          errorType,
          isFailure: isFailure(errorType) && !activity.call.hasNestedError,
          runMs: errorType === 'unobserved' ? undefined : runMs,
          approvalMs,
          resultLength: resultSize?.length,
          resultBytes: resultSize?.byteLength,
          isLargeResult: (resultSize?.length ?? 0) > LARGE_RESULT_LENGTH,
        })
      },
    }),
  }),
})
