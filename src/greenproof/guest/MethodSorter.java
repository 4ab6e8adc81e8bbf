package org.junit.internal;

import java.lang.annotation.Annotation;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Comparator;
import java.util.UUID;

/** JUnit 4 cannot shuffle. On the boot class path, this takes the place of what orders its tests. */
public class MethodSorter {
    public static final Comparator<Method> NAME_ASCENDING =
        Comparator.comparing(Method::getName).thenComparing(Method::toString);
    public static final Comparator<Method> DEFAULT =
        Comparator.comparingInt((Method method) -> method.getName().hashCode())
            .thenComparing(NAME_ASCENDING);

    public static Method[] getDeclaredMethods(Class<?> owner) {
        Method[] methods = owner.getDeclaredMethods();
        Arrays.sort(methods, DEFAULT);
        String fixed = find(owner.getAnnotations(), "@org.junit.FixMethodOrder(");
        if (fixed == null) {
            Arrays.sort(methods, Comparator.comparing(MethodSorter::place));
        } else if (fixed.contains("NAME_ASCENDING")) {
            Arrays.sort(methods, NAME_ASCENDING);
        }
        return methods;
    }

    /** Set-up methods keep their order, since the tests may rest on it. */
    private static String place(Method method) {
        boolean isTest = find(method.getAnnotations(), "@org.junit.Test(") != null
            || method.getName().startsWith("test");
        String key = System.getProperty("greenproof.shuffle") + method.getName();
        return isTest ? UUID.nameUUIDFromBytes(key.getBytes()).toString() : "";
    }

    /** By its text, as JUnit's classes cannot be seen from here. */
    private static String find(Annotation[] annotations, String start) {
        return Arrays.stream(annotations).map(Object::toString)
            .filter(text -> text.startsWith(start)).findAny().orElse(null);
    }
}
