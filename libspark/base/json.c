#include "base/json.h"

#include "base/text.h"

json_t *json_text(const char *text)
{
    return text ? json_bytes(text, strlen(text)) : json_null();
}

json_t *json_bytes(const char *bytes, size_t length)
{
    AUTO_BUFFER(clean);
    json_t *string = memchr(bytes, '\0', length) ? NULL : json_stringn(bytes, length);

    if (string)
        return string;
    for (size_t at = 0; at < length;) {
        uint32_t code_point;
        size_t step = utf8_next(bytes + at, &code_point);
        if (step && code_point)
            buffer_add_bytes(&clean, bytes + at, step);
        else
            buffer_add(&clean, "\xef\xbf\xbd");
        at += step ? step : 1;
    }
    return clean.failed ? NULL : json_string(buffer_text(&clean));
}

json_t *json_strings(const strings *list)
{
    json_auto_t *array = json_array();

    EACH (item, list)
        if (json_array_append_new(array, json_text(*item)) != 0)
            return NULL;
    return TAKE(array);
}

const char *json_field(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

spark_status json_put(json_t *object, const char *key, json_t *value, struct error *error)
{
    return json_object_set_new(object, key, value) == 0 ? SPARK_OK : fail_memory(error);
}

spark_status json_push(json_t *array, json_t *value, struct error *error)
{
    return json_array_append_new(array, value) == 0 ? SPARK_OK : fail_memory(error);
}

spark_status json_give(const json_t *value, char **json, struct error *error)
{
    if (!json)
        return SPARK_OK;
    *json = json_dumps(value, JSON_COMPACT);
    return *json ? SPARK_OK : fail_memory(error);
}
