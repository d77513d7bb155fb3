import type { FieldPath, Json } from './json.ts';
/** A value that a chart makes up: a password or key, a certificate, or a salted hash. */
export interface Generated {
  readonly kind: 'password' | 'certificate' | 'salted';
  /** As this render has it. */
  readonly text: string;
  /** The certificates and keys of one authority share this. They only fit together if one render made them all. */
  readonly family: string | null;
}

/** A field's text as fixed parts with generated values between them, inside some layers of base64. */
export interface Layout {
  readonly layers: number;
  readonly fixed: readonly string[];
}

/** What a field that renders differently each time is made from. It may hold secrets, and is never stored. */
export interface Recipe {
  readonly path: FieldPath;
  /** Changes with everything that goes into the field, apart from chance and time. */
  readonly hash: string;
  /** Null if the generated values cannot be told apart in it, as in a checksum. */
  readonly layout: Layout | null;
  readonly values: readonly Generated[];
  /** It depends on a generated password or certificate that it does not show. */
  readonly derived: boolean;
}

/** A name, label or annotation. A random one is there to differ, or to restart pods, and nothing relies on its value. */
export function isMarker(path: FieldPath): boolean {
  return path.at(-2) === 'metadata' || path.at(-3) === 'metadata';
}

export function decoded(text: string, layers: number): string {
  return layers === 0 ? text : decoded(Buffer.from(text, 'base64').toString(), layers - 1);
}

function encoded(text: string, layers: number): string {
  return layers === 0 ? text : encoded(Buffer.from(text).toString('base64'), layers - 1);
}

/** The generated values in a field's text. Null if it has another layout. */
export function valuesIn(field: Json | undefined, { layers, fixed }: Layout): string[] | null {
  if (typeof field !== 'string') return null;
  const text = decoded(field, layers);
  const [first = '', ...rest] = fixed;
  const values: string[] = [];
  let start = first.length;
  for (const [index, part] of rest.entries()) {
    const end = index === rest.length - 1 ? text.length - part.length : text.indexOf(part, start + 1);
    if (end <= start || !text.startsWith(part, end)) return null;
    values.push(text.slice(start, end));
    start = end + part.length;
  }
  return text.startsWith(first) ? values : null;
}

export function textWith(values: readonly string[], { layers, fixed }: Layout): string {
  return encoded(fixed.map((part, index) => part + (values[index] ?? '')).join(''), layers);
}
