// Groups rows by their keys and sums their values, for the rollups.

import type { StoredRow, StoredValue } from './table.ts'

/** A node in a trie of keys. Its rows consist of its keys, followed by sums. */
export class RollupGroup {
  readonly #rows: StoredRow[]
  readonly #keys: StoredValue[]
  readonly #subgroups = new Map<StoredValue, RollupGroup>()
  /** The row that is being summed for each bit mask of NULL addends, so that a sum is NULL exactly if its addends are. */
  readonly #openRows = new Map<number, StoredRow>()

  /** The rows of this group and of its subgroups are appended to `rows`. */
  constructor(rows: StoredRow[], keys: StoredValue[] = []) {
    this.#rows = rows
    this.#keys = keys
  }

  getSubgroup(key: StoredValue): RollupGroup {
    let subgroup = this.#subgroups.get(key)
    if (!subgroup) {
      subgroup = new RollupGroup(this.#rows, [...this.#keys, key])
      this.#subgroups.set(key, subgroup)
    }
    return subgroup
  }

  /** Returns the subgroup for the values of `row` at `keyOffsets`. */
  findRowGroup(row: StoredRow, keyOffsets: readonly number[]): RollupGroup {
    return keyOffsets.reduce<RollupGroup>((group, offset) => group.getSubgroup(row[offset] ?? null), this)
  }

  /** Returns the row to which at most 31 `addends` were added. A sum must remain a safe integer to be exact. */
  addValues(addends: readonly (number | null)[]): StoredRow {
    const start = this.#keys.length
    const nullMask = addends.reduce<number>((mask, addend) => (mask << 1) | Number(addend === null), 0)
    const row = this.#openRows.get(nullMask)
    if (row && addends.every((addend, index) => Number.isSafeInteger(Number(row[start + index]) + Number(addend)))) {
      for (let index = 0; index < addends.length; index++)
        if (addends[index] !== null) (row[start + index] as number) += addends[index] as number
      return row
    }
    const newRow = [...this.#keys, ...addends]
    this.#rows.push(newRow)
    this.#openRows.set(nullMask, newRow)
    return newRow
  }
}
