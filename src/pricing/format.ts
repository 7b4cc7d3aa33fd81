// Formats amounts and price sources for display.

import type { CurrencyAmounts } from './money.ts'
import { PRICE_LIST_DATES, type PriceListName } from './types.ts'

const CURRENCY_SYMBOLS = new Map([
  ['USD', '$'],
  ['CNY', '¥'],
])

const CURRENCY_ALIASES = new Map([
  ...Array.from(CURRENCY_SYMBOLS, ([code, symbol]) => [symbol, code] as const),
  ['RMB', 'CNY'],
  ['元', 'CNY'],
])

/**
 * Normalizes a currency, such as `usd` or `$` to `USD`, so that its amounts are summed together. Returns undefined
 * unless `text` is a known alias or a three-letter code.
 */
export function parseCurrencyCode(text: string): string | undefined {
  const name = text.normalize('NFKC').trim().toUpperCase()
  return CURRENCY_ALIASES.get(name) ?? (/^[A-Z]{3}$/.test(name) ? name : undefined)
}

/**
 * Formats `amount` with 2 decimals, or more if it is below 0.1: `$1,204.50`, `¥0.0102`, `3.00 EUR`. Pass `decimals` to
 * align a column; a positive amount that rounds to 0 is then formatted as `<$0.01`.
 */
export function formatAmount(amount: number, currency: string, decimals?: number): string {
  const fractionDigits = decimals ?? (amount > 0 && amount < 0.1 ? Math.max(4, 1 - Math.floor(Math.log10(amount))) : 2)
  const roundsToZero = amount > 0 && Number(amount.toFixed(fractionDigits)) === 0
  const digits = (roundsToZero ? 10 ** -fractionDigits : amount)
    .toFixed(fractionDigits)
    .replace(/\d(?=(\d{3})+\.)/g, '$&,')
  const symbol = CURRENCY_SYMBOLS.get(currency)
  return (roundsToZero ? '<' : '') + (symbol ? `${symbol}${digits}` : `${digits} ${currency}`)
}

/** Formats `amounts` as `$1.50 + ¥4.00`, or as `-` if it is empty. */
export const formatMoney = (amounts: CurrencyAmounts, decimals?: number): string =>
  Object.entries(amounts)
    .map(([currency, amount]) => formatAmount(amount, currency, decimals))
    .join(' + ') || '-'

/** Returns the decimals for a column of costs: 4 if all amounts are below 1 and one is below 0.1, otherwise 2. */
export function getColumnDecimals(costs: readonly CurrencyAmounts[]): number {
  const amounts = costs.flatMap((cost) => Object.values(cost))
  return amounts.every((amount) => amount < 1) && amounts.some((amount) => amount < 0.1) ? 4 : 2
}

/** Formats a cost for a table. With `isPartial`, the cost excludes some tokens and is marked as a lower bound. */
export function formatCost(amounts: CurrencyAmounts, isPartial: boolean, decimals?: number): string {
  const text = formatMoney(amounts, decimals)
  if (!isPartial) return text
  if (Object.keys(amounts).length === 0) return 'unpriced'
  return `≥${text.includes('<') ? formatMoney(amounts) : text}`
}

/** Formats an estimate as `~$1.50`, or as an empty string if there is none. */
export const formatEstimate = (amounts: CurrencyAmounts | undefined, decimals?: number): string =>
  amounts ? `~${formatMoney(amounts, decimals)}` : ''

export const ESTIMATE_NOTE = "Estimates are the vendors' list prices of unpriced tokens, and are not part of the cost."

const PRICE_LIST_DESCRIPTIONS: Record<PriceListName, string> = {
  config: 'your configured prices',
  deepseek: `DeepSeek's list prices of ${PRICE_LIST_DATES.deepseek}`,
  'genai-prices': `other vendors' list prices of ${PRICE_LIST_DATES['genai-prices']}`,
  'pi-ai': `dsh's catalog prices of ${PRICE_LIST_DATES['pi-ai']}`,
}

export const describePriceList = (list: PriceListName) => PRICE_LIST_DESCRIPTIONS[list]

/** Returns the note that identifies the price lists behind a cost, or undefined if `lists` is empty. */
export function formatPriceNote(lists: Iterable<PriceListName>): string | undefined {
  const sources = [...new Set(lists)].sort().map(describePriceList)
  return sources.length > 0 ? `Cost is by ${sources.join(' and ')}.` : undefined
}
