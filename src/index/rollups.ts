// The rollups of the index. To add one, define it and list it here.

import { PRODUCTIVITY_KEYS } from '../productivity/index.ts'
import { ATTRIBUTION_COLUMNS, defineRollup } from './rollup.ts'
import { sourcesRollup } from './source-rollup.ts'
import type { DerivedTable } from './table.ts'
import { productivityTable } from './tables/productivity.ts'
import { requestSourcesTable } from './tables/request-sources.ts'
import { requestsTable } from './tables/requests.ts'
import { toolCallsTable } from './tables/tool-calls.ts'

export const requestsRollup = defineRollup(requestsTable, {
  keyColumns: [
    ...ATTRIBUTION_COLUMNS,
    ...['skillVersion', 'hasTurn', 'currency', 'estimateCurrency', 'priceList', 'missCause', 'catalog', 'catalogRate'],
  ],
  summedColumns: [
    ...['inputTokens', 'cacheReadTokens', 'cacheWriteTokens', 'outputTokens', 'unpricedTokens', 'missTokens'],
    ...['cost', 'estimatedCost', 'offPeakSaving', 'missCost', 'searchCount'],
  ],
})

export const productivityRollup = defineRollup(productivityTable, {
  keyColumns: [...ATTRIBUTION_COLUMNS, 'mcpServer'],
  summedColumns: [...PRODUCTIVITY_KEYS, 'mcpFailed', 'mcpMs'],
})

export const toolCallsRollup = defineRollup(toolCallsTable, {
  keyColumns: ['tool', 'mcpServer', 'resourceServer', 'isNested', 'errorType', 'isFailure', 'isLargeResult'],
  listedColumns: ['runMs'],
})

/** Has only the times of the rows. `sourcesRollup` has their shares. */
export const requestSourcesRollup = defineRollup(requestSourcesTable, {})

export const ROLLUPS: readonly DerivedTable[] = [
  requestsRollup,
  productivityRollup,
  toolCallsRollup,
  requestSourcesRollup,
  sourcesRollup,
]
