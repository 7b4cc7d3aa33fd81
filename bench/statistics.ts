import { getRoundCount } from './options.ts'

export const getMedian = (values: number[]) =>
  values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN

/** Medians across rounds. `extra` and `ratio` are relative to the first variant in the same round. */
export interface VariantResult {
  cost: number
  extra: number
  ratio: number
}

/** Calls `runRound` with a different order of the variants' indexes each round, so that drift causes no bias. */
export async function runOrderedRounds<Sample>(
  rounds: number,
  variantCount: number,
  runRound: (order: number[]) => Promise<Sample[]>,
): Promise<Sample[][]> {
  const samples: Sample[][] = []
  for (let round = 0; round <= getRoundCount(rounds); round++) {
    const order = Array.from({ length: variantCount }, (_, offset) => (round + offset) % variantCount)
    if (Math.floor(round / variantCount) % 2) order.reverse()
    const roundSamples = await runRound(order)
    // The first round only warms caches.
    if (round > 0) samples.push(roundSamples)
  }
  return samples
}

/** Runs `variants` one after another in each round. */
export const runRounds = <Sample>(rounds: number, variants: (() => Promise<Sample>)[]): Promise<Sample[][]> =>
  runOrderedRounds(rounds, variants.length, async (order) => {
    const samples: Sample[] = []
    for (const index of order) samples[index] = await variants[index]()
    return samples
  })

/**
 * Returns the Hodges–Lehmann estimate of paired `ratios`, with the 95% confidence interval of the Wilcoxon signed-rank
 * test. It is robust to outliers. Fewer than six ratios have no such interval.
 */
export function estimateRatio(ratios: number[]): { ratio: number; upperBound: number; text: string } {
  const count = ratios.length
  const means = ratios.flatMap((a, index) => ratios.slice(index).map((b) => Math.sqrt(a * b))).sort((a, b) => a - b)
  const rankDeviation = Math.sqrt((count * (count + 1) * (2 * count + 1)) / 24)
  const index = Math.floor(means.length / 2 - 1.96 * rankDeviation)
  const [lowerBound, upperBound] = count < 6 ? [0, Infinity] : [means[index], means[means.length - 1 - index]]
  const ratio = getMedian(means)
  const interval = `${lowerBound.toFixed(3)} to ${upperBound.toFixed(3)}`
  return { ratio, upperBound, text: `${ratio.toFixed(3)}× (95% interval of ${count} pairs: ${interval})` }
}

/** `costs` has one array for each round, with one cost for each variant. */
export const compareVariants = (costs: number[][]): VariantResult[] =>
  costs[0].map((_, index) => ({
    cost: getMedian(costs.map((round) => round[index])),
    extra: getMedian(costs.map((round) => round[index] - round[0])),
    ratio: getMedian(costs.map((round) => round[index] / round[0])),
  }))

export const runInterleaved = async (rounds: number, variants: (() => Promise<number>)[]) =>
  compareVariants(await runRounds(rounds, variants))
