// Determines the provider and the fee of a web search.

import { MIN_SEARCH_API_FORMAT, MODEL_SEARCH_PROVIDER } from '../dsh/vendors.ts'
import type { RouteSettings, SearchPricer } from '../pricing/index.ts'
import type { BilledSearch } from './types.ts'

/** Before the Search API, a log shows only the searches that ran as model requests. The others were free. */
export const isSearchBilled = ({ provider }: BilledSearch, format: number) =>
  format >= MIN_SEARCH_API_FORMAT || provider === MODEL_SEARCH_PROVIDER

/** Completes `search`, which ended at `end`, with the `settings` of web search at that time. */
export function priceBilledSearch(
  search: BilledSearch,
  end: number,
  settings: RouteSettings | undefined,
  priceSearch: SearchPricer,
): BilledSearch {
  if (search.provider !== MODEL_SEARCH_PROVIDER) search.provider = settings?.searchProvider ?? search.provider
  search.hasCustomEndpoint = settings?.hasCustomEndpoint
  const fee = priceSearch({ ...search, end })
  search[search.isFailed && fee?.amount ? 'estimatedCost' : 'cost'] = fee
  return search
}
