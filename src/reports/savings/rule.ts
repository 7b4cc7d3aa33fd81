// The interface between the savings report and its rules.

import type { SessionIndex } from '../../index/session-index.ts'
import type { RequestSourcesRow } from '../../index/tables/request-sources.ts'
import type { SourceShare } from '../../session/context/cost-attributor.ts'
import { DAY_MS, type TimeRange } from '../../util/calendar.ts'
import type { AttributedRequest } from '../source-shares.ts'

export const REQUEST_COLUMNS = [
  'time',
  'purpose',
  'provider',
  'model',
  'requestedModel',
  'cost',
  'priceList',
  'offPeakSaving',
  'missCause',
  'missTokens',
  'missCost',
  'catalog',
  'contextWindow',
  'cacheReadRate',
  'inputRate',
  'outputRate',
] as const

/** SQLite returns a boolean column as a number. */
export type RequestColumns = {
  [Name in (typeof REQUEST_COLUMNS)[number]]?: Exclude<RequestSourcesRow[Name], boolean>
} & { time: number }

/** A request as it would be after the actions of the earlier rules. Costs are scaled. */
export interface ReducedRequest extends AttributedRequest, RequestColumns {
  remainingCost: number
  removedTokens: number
  /** The part of `removedTokens` that was not read from the cache. */
  removedUncachedTokens: number
}

/**
 * Credits `scaledSaving` to the rule's action for `subject`, and deducts it from the request's `remainingCost`. A
 * negative saving is an additional cost of the action. `baseTokens` are the tokens of which `tokens` is a part.
 */
export type SavingRecorder = (subject: string, scaledSaving: number, tokens: number, baseTokens?: number) => void

/** The requests for which an action has a saving. */
export interface ActionStatistics {
  requests: number
  sessions: number
  tokens: number
  /** The sum and the maximum of the recorded `baseTokens`. */
  baseTokens: number
  maxBaseTokens: number
  /** Its `model` is the requested model. */
  lastRequest: Pick<RequestColumns, 'time' | 'provider' | 'model' | 'contextWindow'>
}

export interface ActionDescription {
  action: string
  evidence: string
  change: string
  /** Report the action however little money it saves. */
  isAlwaysReported?: boolean
}

export interface SavingsRule {
  kind: string
  /** True if the saving needs a change of habits, which rarely achieves all of it. */
  isUpperBound?: boolean
  /** The values from other session trees on which `onRequest` depends. A tree's savings are reused until they change. */
  inputs?: readonly unknown[]
  /** Not called for a tree whose savings are reused, so `describeAction` must not depend on its side effects. */
  onRequest(request: ReducedRequest, recordSaving: SavingRecorder): void
  /** Returns undefined if there is too little evidence. */
  describeAction(subject: string, statistics: ActionStatistics): ActionDescription | undefined
}

export interface SavingsContext {
  index: SessionIndex
  range: TimeRange
  /** The time of the last request in the range. */
  lastRequestTime: number
}

/** A server or a skill that no request has included for this long is assumed to have been removed already. */
const MAX_OFFER_AGE_MS = 7 * DAY_MS

export const isStillOffered = (lastOfferTime: number, { lastRequestTime }: SavingsContext) =>
  lastRequestTime - lastOfferTime <= MAX_OFFER_AGE_MS

export const getSharePromptTokens = (share: SourceShare) => share[2] + share[3] + share[4]

/** Removes `fraction` of the prompt tokens of `share` from `request`, and returns their scaled cost and their count. */
export function removeShare(request: ReducedRequest, share: SourceShare, fraction = 1): [number, number] {
  const tokens = getSharePromptTokens(share) * fraction
  request.removedTokens += tokens
  request.removedUncachedTokens += tokens - share[2] * fraction
  return [share[1] * fraction, tokens]
}
