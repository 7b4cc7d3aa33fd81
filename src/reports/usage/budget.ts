// Parses `--budget` and checks the total cost against it.

import { formatAmount, parseCurrencyCode } from '../../pricing/format.ts'
import { formatCount } from '../../util/format.ts'
import { UsageError } from '../../util/usage-error.ts'
import { formatUnpricedModels, getPrimaryCurrency, type UsageReportTotal } from './totals.ts'

export interface Budget {
  amount: number
  /** Defaults to the report's primary currency. */
  currency?: string
}

export function parseBudget(text: string): Budget {
  const [, symbol, digits = '', code] =
    /^(\p{Sc})? ?((?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d+)?) ?([a-z]{3}|元)?$/iu.exec(text.trim()) ?? []
  const currencyText = code ?? symbol
  const currency = currencyText && parseCurrencyCode(currencyText)
  if (digits === '' || (currencyText && !currency)) {
    throw new UsageError(`--budget must be an amount such as 50, 0.25 or "300 CNY", not "${text}"`)
  }
  return { amount: Number(digits.replaceAll(',', '')), currency }
}

export interface BudgetCheckResult {
  /** `unknown` if the cost may be wrong, or is a lower bound that does not exceed the budget. */
  status: 'within' | 'over' | 'unknown'
  sentence: string
}

/** `configErrors` has a message for each error that may have changed the prices. */
export function checkBudget(
  budget: Budget,
  total: UsageReportTotal,
  configuredCurrency: string,
  configErrors: readonly string[] = [],
): BudgetCheckResult {
  if (configErrors.length > 0) {
    return {
      status: 'unknown',
      sentence: `The budget cannot be checked until the config is fixed: ${configErrors.join('; ')}`,
    }
  }
  const currency = budget.currency ?? getPrimaryCurrency(total, configuredCurrency)
  const otherCurrencies = Object.keys(total.cost).filter((otherCurrency) => otherCurrency !== currency)
  const totalCost = total.cost[currency]
  // A budget in a currency that has no cost could never be exceeded.
  if (totalCost === undefined && otherCurrencies.length > 0) {
    throw new UsageError(`the budget is in ${currency}, and the cost is in ${otherCurrencies.join(' and ')}`)
  }
  const exceeded = (totalCost ?? 0) > budget.amount
  const formatAmounts = (decimals?: number) =>
    [totalCost ?? 0, budget.amount].map((amount) => formatAmount(amount, currency, decimals))
  let [costText, budgetText] = formatAmounts()
  // With 2 decimals, a cost slightly above the budget would be displayed as equal to it.
  for (let decimals = 3; exceeded && costText === budgetText && decimals <= 12; decimals++)
    [costText, budgetText] = formatAmounts(decimals)
  const { unpricedSearches = 0, failedSearches = 0 } = total
  const exclusions = [
    ...otherCurrencies.map((otherCurrency) => `the cost in ${otherCurrency}`),
    ...(total.unpricedTokens > 0
      ? [`${formatCount(total.unpricedTokens, 'unpriced token')}${formatUnpricedModels(total)}`]
      : []),
    ...(unpricedSearches > 0 ? [formatCount(unpricedSearches, 'unpriced search request')] : []),
    ...(failedSearches > 0 ? [`${formatCount(failedSearches, 'search request')} of failed calls`] : []),
    ...(total.partial ? [`${formatCount(total.unreadable.length, 'log')} that could not be read in full`] : []),
  ]
  // The fees of failed searches have an upper bound, which is their estimate.
  const mayExceed = (totalCost ?? 0) + (total.estimatedCost?.[currency] ?? 0) > budget.amount
  // A budget that names its currency applies only to the cost in that currency.
  const isLowerBound =
    total.unpricedTokens + unpricedSearches > 0 ||
    mayExceed ||
    total.partial ||
    (!budget.currency && otherCurrencies.length > 0)
  if (isLowerBound && !exceeded) {
    const sentence = `The budget of ${budgetText} cannot be checked: ${costText} excludes ${exclusions.join(' and ')}.`
    return { status: 'unknown', sentence }
  }
  const status = exceeded ? 'over' : 'within'
  const exclusionNote = exclusions.length > 0 ? `, not counting ${exclusions.join(' or ')}` : ''
  return { status, sentence: `${costText} is ${status} the budget of ${budgetText}${exclusionNote}.` }
}
