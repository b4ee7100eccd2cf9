"""Lists the tokens that tables use for missing values, units and summary rows."""

# These tokens mean a missing value in a column of any type.
MISSING_TOKENS = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "?", ".")
# These tokens mean a missing value among numbers or dates, but may be categories in a text column.
NUMERIC_MISSING_TOKENS = (
    "-",
    "–",
    "—",
    "--",
    "---",
    "..",
    "...",
    "…",
    ":",
    "na",
    "Na",
    "n.a.",
    "N.A.",
    "NaT",
)
# These tokens may mean either a missing value or zero.
NONE_TOKENS = ("None", "none", "NONE")
# This matches spreadsheet errors in any language: #DIV/0!, #¡VALOR!, #NAME?, and unterminated ones like #N/A.
SPREADSHEET_ERROR_PATTERN = r"^(#[¡¿]?[\p{Lu}/0.]+[!?]|#N[/.]?[ADVB]|#Н/Д|#{3,}|Err:5\d\d)$"

_CURRENCIES = "$ € £ ¥ ₹ ₩ ₽ ₺ R$ US$ A$ C$ kr kr. zł Kč Ft USD EUR GBP CHF JPY CAD AUD SEK NOK DKK PLN"
CURRENCIES = tuple(_CURRENCIES.split())

_MEASUREMENT_UNITS = """
    % ‰ ° °C °F ºC ℃ ppm ppb
    ng µg μg ug mcg mg g kg Kg KG t lb lbs oz
    nm µm μm um mm cm m km in ft yd mi m² m2 cm² km² ha m³ m3 cc
    µl μl µL μL ml mL cl dl dL l L gal
    ms s sec min mins h hr hrs d wk wks yr yrs
    second seconds minute minutes hour hours day days week weeks month months year years
    m/s km/h kph mph mpg rpm bpm Hz kHz MHz GHz dB
    Pa hPa kPa MPa bar psi mmHg mV mA kW MW kWh hp cal kcal kJ
    mg/kg mg/L mg/l mg/dL mg/dl g/L g/l g/dL g/dl ng/mL ng/ml mmol/L mmol/l mM µM μM nM IU kg/m² kg/m2
    kg/ha t/ha kB KB MB GB TB pt pts point points
"""
UNITS = frozenset([*_MEASUREMENT_UNITS.split(), *CURRENCIES])
# Directly after a number, these letters form a code such as 2A. They are units only after a space.
SPACED_UNITS = frozenset("AVWKNJCF")

# Each statistic has definite row labels, which are never the name of a person or a place, and ambiguous ones.
_SUMMARY_LABELS = {
    "sum": (
        "total totals subtotal sum summe gesamt insgesamt gesamtsumme gesamtergebnis zwischensumme somme "
        "totaux totale totali totales totaal totalt summa yhteensä celkem součet spolu razem ogółem ukupno "
        "összesen toplam итого всего сумма σύνολο 合計 合计 总计 總計 합계",
        "all overall suma soma som ergebnis",
    ),
    "mean": (
        "mean means average averages avg mittelwert durchschnitt moyenne promedio gemiddelde medelvärde "
        "gennemsnit gjennomsnitt keskiarvo průměr średnia átlag ortalama среднее 平均 평균",
        "media média mittel medel ave mw m overall all",
    ),
    "median": ("median médiane mediana mediaan медиана", "med mdn"),
    "sd": ("stdev stddev standardabweichung écart-type", "sd s std deviation desviación stabw"),
    "variance": ("variance varianz", "var"),
    "standard error": ("stderr", "se sem"),
    "smallest": ("minimum mínimo minimo", "min lowest"),
    "largest": ("maximum máximo massimo", "max highest"),
    "count": ("", "count n anzahl"),
}
DEFINITE_SUMMARY_WORDS = frozenset(
    word for definite, _ in _SUMMARY_LABELS.values() for word in definite.split()
)
SUMMARY_WORDS = {name: frozenset(" ".join(words).split()) for name, words in _SUMMARY_LABELS.items()}
# These words may accompany any summary label, as in "Grand total" or "Std. dev."
SUMMARY_STOP_WORDS = frozenset(
    {"grand", "sub", "standard", "dev", "st", "error", "err", "of", "the", "général"}
)
