// Builds the comparison report: estimates each measure for each group, and tests it against the group's baseline.

import type { SessionIndex } from '../../index/session-index.ts'
import { queryReportMetadata } from '../metadata.ts'
import { findConfounders } from './confounders.ts'
import { GROUPINGS, type TurnGroup } from './groups.ts'
import { MEASURE_NAMES, MEASURES, type MeasureName } from './measures.ts'
import {
  adjustPValues,
  computeMean,
  estimateMedian,
  estimateProportion,
  SIGNIFICANCE_LEVEL,
  testProportions,
  testRanks,
} from './statistics.ts'
import { queryTurns, type TurnObservation } from './turns.ts'
import type { CompareKey, CompareOptions, CompareReport, CompareRow, MeasureResult } from './types.ts'

const countSessions = (turns: readonly TurnObservation[]) => new Set(turns.map(({ tree }) => tree)).size

function findMostFrequentCurrency(turns: readonly TurnObservation[]): string | undefined {
  const entries = [...Map.groupBy(turns, ({ currency }) => currency)].filter(([currency]) => currency)
  return entries.sort(([, a], [, b]) => b.length - a.length)[0]?.[0]
}

function collectSample({ turns }: TurnGroup, name: MeasureName, currency: string | undefined): number[][] {
  return Array.from(Map.groupBy(turns, ({ tree }) => tree).values(), (sessionTurns) =>
    sessionTurns.map((turn) => MEASURES[name].getValue(turn, currency)).filter((value) => value !== undefined),
  ).filter(({ length }) => length > 0)
}

/** The result's `change` has an unadjusted `pValue`. */
function measureGroup(group: TurnGroup, name: MeasureName, baselineResult?: MeasureResult): MeasureResult | undefined {
  const currency = name === 'cost' ? findMostFrequentCurrency(group.turns) : undefined
  const sample = collectSample(group, name, currency)
  if (sample.length === 0) return undefined
  const isMedian = MEASURES[name].statistic === 'median'
  const values = sample.flat()
  const result: MeasureResult = {
    turns: values.length,
    sessions: sample.length,
    ...(isMedian ? { ...estimateMedian(sample), mean: computeMean(values) } : estimateProportion(sample)),
    currency,
  }
  if (group.baseline && baselineResult && baselineResult.currency === currency)
    result.change = {
      difference: result.value - baselineResult.value,
      ratio: isMedian && baselineResult.value > 0 ? result.value / baselineResult.value : undefined,
      pValue: (isMedian ? testRanks : testProportions)(collectSample(group.baseline, name, currency), sample),
      couldBeChance: true,
    }
  return result
}

export function compareGroups(groups: readonly TurnGroup[], by: CompareKey): CompareRow[] {
  const rowsByGroup = new Map<TurnGroup | undefined, CompareRow>()
  for (const group of groups) {
    const { name, skill, turns, baseline } = group
    const row: CompareRow = {
      skill,
      group: name,
      baseline: baseline?.name,
      turns: turns.length,
      sessions: countSessions(turns),
      firstTurnAt: new Date(Number(turns[0]?.time)).toISOString(),
      lastTurnAt: new Date(Number(turns.at(-1)?.time)).toISOString(),
      confounders: baseline ? findConfounders(baseline.turns, turns, by, skill) : [],
    }
    for (const measure of MEASURE_NAMES)
      row[measure] = measureGroup(group, measure, rowsByGroup.get(baseline)?.[measure])
    rowsByGroup.set(group, row)
  }
  const rows = [...rowsByGroup.values()]
  const changes = rows.flatMap((row) => MEASURE_NAMES.flatMap((measure) => row[measure]?.change ?? []))
  adjustPValues(changes)
  for (const change of changes) change.couldBeChance = change.pValue >= SIGNIFICANCE_LEVEL
  return rows
}

export function queryComparison(index: SessionIndex, { by, model, skill, range }: CompareOptions): CompareReport {
  const selectedTurns = queryTurns(index).filter(
    (turn) =>
      (by === 'skill-version' ? turn.skillVersions.size > 0 : turn.session === 0) &&
      (model === undefined || turn.model === model) &&
      (skill === undefined || turn.skillVersions.has(skill)),
  )
  const endedTurns = selectedTurns.filter(({ errorType }) => errorType !== 'unobserved')
  const groups = GROUPINGS[by](endedTurns, range.zone).filter((group) => !skill || (group.skill ?? skill) === skill)
  const groupedTurns = [...new Set(groups.flatMap(({ turns }) => turns))]
  return {
    schemaVersion: 1,
    rows: compareGroups(groups, by),
    total: {
      by,
      turns: groupedTurns.length,
      sessions: countSessions(groupedTurns),
      excludedTurns: {
        open: selectedTurns.length - endedTurns.length,
        ungrouped: endedTurns.length - groupedTurns.length,
      },
      ...queryReportMetadata(index, range, 'hasTurn'),
    },
  }
}
