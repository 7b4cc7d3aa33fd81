// One row for each model request. A retry is another request. A web search also has a row.

import { findPeriod } from '../../annotations/session-annotations.ts'
import { getPromptTokens } from '../../dsh/stream.ts'
import { computeOffPeakSaving } from '../../pricing/index.ts'
import { toScaledAmount } from '../../pricing/money.ts'
import type { TrackedSession } from '../../session/pipeline.ts'
import type { BilledSearch, ModelCall } from '../../session/types.ts'
import { defineTable, type IndexRow } from '../table.ts'

const COLUMNS = {
  /** The end of the request. */
  time: 'INTEGER',
  durationMs: 'INTEGER',
  turn: 'INTEGER',
  /** Whether `turn` is set, as a key of the rollup. */
  hasTurn: 'INTEGER',
  step: 'INTEGER',
  /** NULL for a request of the agent loop. */
  purpose: 'TEXT',
  provider: 'TEXT',
  /** The response model if there is one, otherwise the requested model. */
  model: 'TEXT',
  /** Set if the response has a model. */
  requestedModel: 'TEXT',
  /** The JSON of the `RouteSettings` that selected the price. */
  routeSettings: 'TEXT',
  skill: 'TEXT',
  skillVersion: 'TEXT',
  branch: 'TEXT',
  errorType: 'TEXT',
  /** Set for a row that is the fee of a web search, not a model request. Its `model` is the search provider. */
  searchCount: 'INTEGER',
  /** Excludes cached input. NULL if the request has no usage. */
  inputTokens: 'INTEGER',
  cacheReadTokens: 'INTEGER',
  cacheWriteTokens: 'INTEGER',
  /** Includes `reasoningTokens`. */
  outputTokens: 'INTEGER',
  reasoningTokens: 'INTEGER',
  unpricedTokens: 'INTEGER',
  /** The currency of `cost`, `offPeakSaving`, `missCost` and `catalogRate`. NULL if the request has no price. */
  currency: 'TEXT',
  cost: 'REAL',
  priceList: 'TEXT',
  pricePeriod: 'TEXT',
  offPeakSaving: 'REAL',
  estimateCurrency: 'TEXT',
  estimatedCost: 'REAL',
  missCause: 'TEXT',
  missTokens: 'INTEGER',
  missCost: 'REAL',
  /** The row of `skill_catalogs` that was in the prompt. */
  catalog: 'INTEGER',
  /** The price of a million tokens of that catalog, which is not scaled. */
  catalogRate: 'REAL',
} as const

export type RequestRow = IndexRow<typeof COLUMNS>

/** Providers cache a prompt in whole blocks, so a cache hit can be slightly shorter than the prompt. */
const CACHE_TOLERANCE_TOKENS = 256

/** Sets the columns of `row` that depend on the prices. */
export function setPriceColumns(
  row: RequestRow,
  call: Pick<ModelCall, 'usage' | 'cost' | 'estimatedCost' | 'unpricedTokens'>,
  missCost?: ModelCall['cost'],
): void {
  const { usage, cost, estimatedCost } = call
  const offPeakSaving = usage && computeOffPeakSaving(cost, usage)
  row.unpricedTokens = call.unpricedTokens
  row.currency = cost?.currency
  row.cost = cost && toScaledAmount(cost)
  row.priceList = cost?.price.list
  row.pricePeriod = cost?.price.period
  row.offPeakSaving = offPeakSaving?.amount ? toScaledAmount(offPeakSaving) : undefined
  row.estimateCurrency = estimatedCost?.currency
  row.estimatedCost = estimatedCost && toScaledAmount(estimatedCost)
  row.missCost = missCost && toScaledAmount(missCost)
}

/** The row has all that is needed to price `search` again. */
export function toSearchRow(search: BilledSearch): RequestRow {
  const { provider, requestCount, skill, skillVersion, isFailed, hasCustomEndpoint } = search
  const row = {
    purpose: 'search',
    model: provider,
    searchCount: requestCount,
    skill,
    skillVersion,
    errorType: isFailed ? '_OTHER' : undefined,
    routeSettings: hasCustomEndpoint ? JSON.stringify({ hasCustomEndpoint }) : undefined,
  }
  setPriceColumns(row, search)
  return row
}

export const getModelName = ({ servedModel, route }: ModelCall) => servedModel ?? route.model

/** Returns whether the prompt of `call` is the conversation, unlike that of a title request, for example. */
export const hasConversationPrompt = ({ unloggedId }: ModelCall) => unloggedId === undefined

/** Returns the git branch at the start of the current turn or, between turns, at `time`. */
export const findBranch = ({ annotations, tracker }: TrackedSession, time: number) =>
  findPeriod(annotations, tracker.openTurn?.start ?? time)?.branch

export const requestsTable = defineTable({
  name: 'requests',
  isPacked: true,
  columns: COLUMNS,
  createWriter: (insertRow, { getRouteSettings }) => ({
    subscriber(session) {
      let catalog: number | undefined
      /** The token count of the first prompt that included the catalog, which is near the end of that prompt. */
      let catalogOffsetTokens: number | undefined
      return {
        onActivity(activity) {
          if (activity.type === 'skills-offered') {
            catalog = (catalog ?? 0) + 1
            catalogOffsetTokens = undefined
          }
          if (activity.type === 'tool-ended' && activity.call.search) {
            const { search, end: time, turn, step } = activity.call
            const branch = findBranch(session, time)
            insertRow(session, { ...toSearchRow(search), time, turn, hasTurn: true, step, branch })
          }
          if (activity.type !== 'model-call-ended') return
          const { call } = activity
          const { start, end, route, usage, cacheMiss } = call
          const routeSettings = usage && getRouteSettings(usage)
          const row: RequestRow = {
            time: end,
            durationMs: start === undefined ? undefined : end - start,
            turn: call.turn,
            hasTurn: call.turn !== undefined,
            step: call.step,
            purpose: call.purpose,
            provider: route.provider,
            model: getModelName(call),
            requestedModel: call.servedModel && route.model,
            routeSettings: routeSettings && JSON.stringify(routeSettings),
            skill: call.skill,
            skillVersion: call.skillVersion,
            branch: findBranch(session, end),
            errorType: call.errorType,
            inputTokens: usage?.input,
            cacheReadTokens: usage?.cacheRead,
            cacheWriteTokens: usage?.cacheWrite,
            outputTokens: usage?.output,
            reasoningTokens: usage?.reasoning,
            missCause: cacheMiss?.cause,
            missTokens: cacheMiss?.tokens,
          }
          setPriceColumns(row, call, cacheMiss?.cost)
          if (usage && catalog && hasConversationPrompt(call)) {
            catalogOffsetTokens ??= getPromptTokens(usage)
            const isCached = (usage.cacheRead ?? 0) > Math.max(0, catalogOffsetTokens - CACHE_TOLERANCE_TOKENS)
            row.catalog = catalog
            row.catalogRate = call.cost?.price[isCached ? 'cacheRead' : 'input']
          }
          insertRow(session, row)
        },
      }
    },
  }),
})
