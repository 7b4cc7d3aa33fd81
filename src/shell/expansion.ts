/** Matches a parameter expansion, such as `$?`, `$name` or `${name}`. */
export const EXPANSION = /\$(?:\?|\w+|\{[^{}]*\})/g
