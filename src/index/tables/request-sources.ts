// One row for each row of `requests` that has tokens or a cost, with the share of each source that filled it.

import { CostAttributor, type SourceShare } from '../../session/context/cost-attributor.ts'
import type { TrackedSession } from '../../session/pipeline.ts'
import type { ModelCall } from '../../session/types.ts'
import { defineTable, type IndexRow } from '../table.ts'
import { type RequestRow, requestsTable } from './requests.ts'

const COLUMNS = {
  ...requestsTable.columns,
  /** The JSON of a list of `SourceShare`. */
  shares: 'TEXT',
  contextWindow: 'INTEGER',
  /** The prices of a million tokens, which are not scaled. */
  cacheReadRate: 'REAL',
  inputRate: 'REAL',
  outputRate: 'REAL',
  /** The JSON of the session's `ContextSource` list, by id. Set only in each session's last row, which has no `time`. */
  sources: 'TEXT',
} as const

export type RequestSourcesRow = IndexRow<typeof COLUMNS>

export const requestSourcesTable = defineTable({
  name: 'request_sources',
  onDemand: 'alone',
  isPacked: true,
  parseMode: 'content',
  columns: COLUMNS,
  createWriter: (insertRow, context) => ({
    subscriber(session, emit) {
      const attributor = new CostAttributor(session.info)
      let contextWindow: number | undefined
      let call: ModelCall | undefined

      const addShares = (_: Pick<TrackedSession, 'info'>, row: RequestRow) => {
        const shares: SourceShare[] = call
          ? attributor.attributeRequest(call)
          : [[attributor.registry.getId({ kind: 'search_fees' }), row.cost ?? 0, 0, 0, 0, 0, 0]]
        if (shares.length === 0) return
        const price = call?.cost?.price
        insertRow(session, {
          ...row,
          shares: JSON.stringify(shares),
          contextWindow,
          cacheReadRate: price?.cacheRead,
          inputRate: price?.input,
          outputRate: price?.output,
        })
      }
      const requestListener = requestsTable.createWriter(addShares, context).subscriber(session, emit)
      return {
        onRecord: (record) => attributor.onRecord(record),
        onEvent(event) {
          attributor.onEvent(event)
          if (event.kind === 'request-context') contextWindow = event.contextWindow
        },
        onActivity(activity) {
          call = activity.type === 'model-call-ended' ? activity.call : undefined
          requestListener.onActivity?.(activity)
          if (activity.type === 'tool-ended') attributor.onToolEnded(activity.call)
        },
        onReplayed: () => insertRow(session, { sources: JSON.stringify(attributor.registry.sources) }),
      }
    },
  }),
})
