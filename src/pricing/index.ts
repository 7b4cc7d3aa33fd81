// Computes the cost of one request. The session tracker does this once; metrics, spans, rules and reports use the
// result.

import type { ModelRoute, TokenUsage } from '../dsh/events.ts'
import { getProviderName } from '../dsh/providers.ts'
import { getPromptTokens } from '../dsh/stream.ts'
import { DEEPSEEK_SEARCH_PROVIDER, getVendor } from '../dsh/vendors.ts'
import { type ConfiguredPrice, getConfiguredPrice } from './configured.ts'
import { type DeepSeekCurrency, getDeepSeekSearchPrice } from './deepseek.ts'
import { findListPrice } from './list-prices.ts'
import { findVendorModel, getModelBaseName } from './model-vendors.ts'
import { AMOUNT_SCALE } from './money.ts'
import { type Price, type PricingResult, type RequestCost, TOKEN_KINDS, type TokenRates } from './types.ts'

export interface PriceSettings {
  currency?: DeepSeekCurrency
  /** Keyed by `provider/model`, with either dsh's provider name or the metric label value, or by the model alone. */
  prices?: ReadonlyMap<string, ConfiguredPrice>
}

/** The settings of a dsh provider that affect its prices. dsh's events contain none of them. */
export interface RouteSettings {
  /** True if the provider's address is not its vendor's own, so that the vendor's list prices do not apply. */
  hasCustomEndpoint?: boolean
  /** True if the user signed in with a subscription, whose requests are not billed at the list prices either. */
  isSubscription?: boolean
  /** With `long`, cache writes are billed at the one-hour rate, if the model has one. */
  cacheRetention?: 'none' | 'short' | 'long'
  /** For `WEB_SEARCH_ROUTE`: dsh's id of the selected search provider. */
  searchProvider?: string
}

export interface PricedRequest {
  route: ModelRoute
  routeSettings?: RouteSettings
  /** The response model, if the provider reports one. */
  servedModel?: string
  /** A request is billed at the price in effect at its end time. */
  end: number
}

export type Pricer = (request: PricedRequest, usage: TokenUsage) => PricingResult

/**
 * Returns the model ids to look up, in order. The response model is first, unless the requested id only adds a suffix
 * to it: a variant such as `:free` or `-spot` has its own price.
 */
function listCandidateModels({ route: { model }, servedModel }: PricedRequest): string[] {
  if (!model || !servedModel) return [model || servedModel || '']
  return getModelBaseName(model).startsWith(getModelBaseName(servedModel)) ? [model, servedModel] : [servedModel, model]
}

export function createPricer({ currency = 'USD', prices = new Map() }: PriceSettings = {}): Pricer {
  const findConfiguredPrice = (route: ModelRoute, model: string, time: number) => {
    const price =
      prices.get(`${route.provider}/${model}`) ?? prices.get(`${getProviderName(route)}/${model}`) ?? prices.get(model)
    return price && getConfiguredPrice(price, time)
  }

  return (request, usage) => {
    const { route, routeSettings, end } = request
    const query = { time: end, promptTokens: getPromptTokens(usage), currency }
    const models = listCandidateModels(request)
    const findPrice = (findByModel: (model: string) => Price | undefined) => {
      const price = models.reduce<Price | undefined>((found, model) => found ?? findByModel(model), undefined)
      const cacheWrite = routeSettings?.cacheRetention === 'long' ? price?.cacheWrite1h : undefined
      return price && cacheWrite !== undefined ? { ...price, cacheWrite } : price
    }

    const hasListPrices = !routeSettings?.hasCustomEndpoint && !routeSettings?.isSubscription
    const vendor = hasListPrices ? getVendor(route.provider) : undefined
    const price =
      (prices.size > 0 ? findPrice((model) => findConfiguredPrice(route, model, end)) : undefined) ??
      (vendor && findPrice((model) => findListPrice(vendor, model, query)))
    let unpricedTokens = 0
    for (const kind of TOKEN_KINDS) if (price?.[kind] === undefined) unpricedTokens += usage[kind] ?? 0
    if (price) {
      // A configured price with no rates disables the list price and the estimate. The cost is then unknown, not 0.
      const hasRate = TOKEN_KINDS.some((kind) => price[kind] !== undefined)
      return hasRate ? { cost: computeCost(usage, price), unpricedTokens } : { unpricedTokens }
    }

    const vendorPrice = findPrice((model) => {
      const match = findVendorModel(model)
      return match && findListPrice(match.vendor, match.model, query)
    })
    return vendorPrice ? { estimatedCost: computeCost(usage, vendorPrice), unpricedTokens } : { unpricedTokens }
  }
}

export interface PricedSearch extends Pick<RouteSettings, 'hasCustomEndpoint'> {
  /** dsh's id of the web search provider. */
  provider: string
  /** The number of successful requests. One `web_search` call sends a request for each query. */
  requestCount: number
  end: number
}

/** Returns the fee for web searches, or undefined if the provider has no price. */
export type SearchPricer = (search: PricedSearch) => RequestCost | undefined

export function createSearchPricer({ currency = 'USD', prices }: PriceSettings = {}): SearchPricer {
  return ({ provider, hasCustomEndpoint, requestCount, end }) => {
    const configuredPrice = prices?.get(provider)
    const hasListPrice = provider === DEEPSEEK_SEARCH_PROVIDER && !hasCustomEndpoint
    const listPrice = hasListPrice ? getDeepSeekSearchPrice(currency) : undefined
    const price = configuredPrice ? getConfiguredPrice(configuredPrice, end) : listPrice
    if (price?.searches === undefined) return undefined
    const amount = Math.round(requestCount * price.searches * (AMOUNT_SCALE / 1000)) / AMOUNT_SCALE
    return { amount, currency: price.currency, price }
  }
}

const computeCost = (usage: TokenUsage, price: Price): RequestCost => ({
  amount: computeAmount(usage, price),
  currency: price.currency,
  price,
})

function computeAmount(tokens: Partial<TokenUsage>, rates: TokenRates): number {
  let microUnits = 0
  for (const kind of TOKEN_KINDS) microUnits += (tokens[kind] ?? 0) * (rates[kind] ?? 0)
  return Math.round(microUnits * (AMOUNT_SCALE / 1e6)) / AMOUNT_SCALE
}

/** Returns how much less `tokens` would have cost at `lowerRates`. */
function computeSaving(
  { currency, price }: RequestCost,
  tokens: Partial<TokenUsage>,
  lowerRates: TokenRates,
): RequestCost {
  const amount =
    Math.round((computeAmount(tokens, price) - computeAmount(tokens, lowerRates)) * AMOUNT_SCALE) / AMOUNT_SCALE
  return { amount: Math.max(0, amount), currency, price }
}

/**
 * Returns the extra cost of `tokens` as cache misses rather than hits. Undefined without an `input` and a `cacheRead`
 * rate.
 */
export function computeCacheMissCost(
  cost: RequestCost | undefined,
  tokens: number,
  { cacheWrite = 0 }: TokenUsage,
): RequestCost | undefined {
  if (cost?.price.input === undefined || cost.price.cacheRead === undefined) return undefined
  const { cacheRead } = cost.price
  // A provider that charges for cache writes bills the resent prompt as a cache write.
  const cacheWriteTokens = cost.price.cacheWrite === undefined ? 0 : Math.min(tokens, cacheWrite)
  return computeSaving(
    cost,
    { cacheWrite: cacheWriteTokens, input: tokens - cacheWriteTokens },
    { cacheWrite: cacheRead, input: cacheRead },
  )
}

/** Returns how much less the request would have cost in off-peak hours. Undefined unless it was made in peak hours. */
export const computeOffPeakSaving = (cost: RequestCost | undefined, usage: TokenUsage): RequestCost | undefined =>
  cost?.price.offPeak && computeSaving(cost, usage, cost.price.offPeak)
