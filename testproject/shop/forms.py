from django import forms


class TextField(forms.CharField):
    """Refuses what JSON can carry but text cannot, rather than converting it."""

    def to_python(self, value: object) -> str:
        if not isinstance(value, str | None):
            raise forms.ValidationError("Send a string.")
        if any("\ud800" <= character <= "\udfff" for character in value or ""):
            raise forms.ValidationError("Lone surrogates are not allowed.")
        return super().to_python(value)


class EventForm(forms.Form):
    event = TextField(strip=False)


class BatchForm(forms.Form):
    count = forms.IntegerField(min_value=1, max_value=10_000)
