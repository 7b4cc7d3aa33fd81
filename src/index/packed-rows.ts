// A packed table stores the rows of a tree as one value, which is zstd-compressed JSON. That is much faster to write
// than a row at a time, and a tenth of the size. A view unpacks the rows of the trees that a query selects.

import type { DatabaseSync } from 'node:sqlite'
import { constants, zstdCompressSync, zstdDecompressSync } from 'node:zlib'
import type { IndexTable } from './table.ts'

const ZSTD_PARAMETERS = { [constants.ZSTD_c_compressionLevel]: 1, [constants.ZSTD_c_checksumFlag]: 1 }

export function compressJson(value: unknown): Buffer {
  const json = Buffer.from(JSON.stringify(value))
  return zstdCompressSync(json, { params: ZSTD_PARAMETERS, pledgedSrcSize: json.length })
}

export const decompressText = (bytes: unknown) => zstdDecompressSync(bytes as Uint8Array).toString()

export const registerUnpackFunction = (database: DatabaseSync) => database.function('decompress_text', decompressText)

/** Returns the SELECT statement for the rows of a packed `table`. It requires `registerUnpackFunction`. */
export function selectUnpackedRows({ name, columns }: Pick<IndexTable, 'name' | 'columns'>): string {
  const expressions = Object.entries({ session: 'INTEGER', ...columns }).map(([column, type], offset) =>
    type === 'REAL' ? `CAST(value ->> ${offset} AS REAL) AS ${column}` : `value ->> ${offset} AS ${column}`,
  )
  return `SELECT tree, key AS sequence, ${expressions.join()} FROM main.${name}, json_each(decompress_text(rows))`
}
